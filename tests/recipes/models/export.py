"""Writes the models in this folder, in the environment that examples/executorch sets up."""

import json
import zipfile
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)
from executorch.exir import ExecutorchBackendConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass

HERE = Path(__file__).parent
DTYPES = (
    torch.float64,
    torch.float16,
    torch.bfloat16,
    torch.int64,
    torch.int32,
    torch.int16,
    torch.int8,
    torch.uint8,
)


class Doubles(torch.nn.Module):
    def forward(self, flags, *numbers):
        return torch.logical_not(flags), *(number + number for number in numbers)


class Scales(torch.nn.Module):
    def forward(self, values, factor: int):
        return values * factor, factor


class Weighs(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([1.0, 2.0, 3.0]))

    def forward(self, values):
        return values * self.weight


class TwoLayers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = torch.nn.Linear(32, 64)
        self.narrow = torch.nn.Linear(64, 4)

    def forward(self, values):
        return self.narrow(self.wide(values))


class FirstLayerOnly(XnnpackPartitioner):
    def ops_to_not_decompose(self, program):
        return [], None

    def generate_partitions(self, program):
        return self.generate_per_op_partitions(program)[:1]


def save_two_layers():
    """Write a model, the same with one layer out of the delegate, and two bundled programs."""
    torch.manual_seed(0)
    model, values = TwoLayers(), torch.randn(4, 32)
    for name, partitioner in (("half_delegated", FirstLayerOnly), ("layers", XnnpackPartitioner)):
        exported = torch.export.export(model, (values,))
        lowered = to_edge_transform_and_lower(
            exported, partitioner=[partitioner()], generate_etrecord=True
        )
        program = lowered.to_executorch()
        (HERE / f"{name}.pte").write_bytes(program.buffer)
        save_record(program, HERE / f"{name}.etrecord")
    for name, scale in (("layers", 1), ("wrong", 2)):
        case = MethodTestCase((values,), (model(values).detach() * scale,))
        bundled = BundledProgram(program, [MethodTestSuite("forward", [case])])
        (HERE / f"{name}.bpte").write_bytes(serialize_from_bundled_program_to_flatbuffer(bundled))


def save_record(program, path):
    """Write an ETRecord without its weights, and without the stack traces of this machine."""
    program.get_etrecord().save(path)
    with zipfile.ZipFile(path) as record:
        names = "debug_handle_map", "edge_dialect_exported_program/forward"
        members = {name: record.read(name).decode() for name in names}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as record:
        for name, text in members.items():
            record.writestr(name, json.dumps(json.loads(text, object_hook=without_stack_trace)))


def without_stack_trace(fields):
    return {key: value for key, value in fields.items() if key != "stack_trace"}


def save(name, methods, **config):
    exported = {
        method: torch.export.export(model, inputs) for method, (model, inputs) in methods.items()
    }
    program = to_edge(exported).to_executorch(ExecutorchBackendConfig(**config))
    (HERE / f"{name}.pte").write_bytes(program.buffer)
    for data in program._tensor_data.values():
        (HERE / f"{name}.ptd").write_bytes(bytes(data))


three = torch.ones(3)
save("dtypes", {"forward": (Doubles(), (three.bool(), *(three.to(dtype) for dtype in DTYPES)))})
save("methods", {"scale": (Scales(), (three, 7)), "weigh": (Weighs(), (three,))})
save("apart", {"forward": (Weighs(), (three,))}, external_constants=True)
unplanned = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
save("unplanned", {"forward": (Weighs(), (three,))}, memory_planning_pass=unplanned)
image = torch.ones(1, 2, 2, 3).to(memory_format=torch.channels_last)
save("channels_last", {"forward": (torch.nn.ReLU(), (image,))})
save_two_layers()
