"""Writes the models in this folder. Run it in the environment that examples/executorch/README.md sets up."""

from pathlib import Path

import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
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
