"""What a model file says about one of its methods: inputs, backends, memory and operators.

The formats are program.fbs (.pte) and bundled_program_schema.fbs (.bpte) in ExecuTorch.
"""

import math
import mmap
import struct
from dataclasses import dataclass, replace
from pathlib import Path

from buildctl.core import tensors
from buildctl.core.errors import UsageError
from buildctl.core.tensors import Tensor
from buildctl.profiling.executorch import flatbuffer, xnnpack
from buildctl.profiling.executorch.flatbuffer import Table
from buildctl.profiling.executorch.xnnpack import GraphNode

_PROGRAM, _BUNDLED_PROGRAM = b"ET12", b"BP08"
_HEADER_MAGIC, _HEADER_SEGMENTS_OFFSET = b"eh00", 24

# These are the numbers of the fields in the schemas' tables.
_UNION_KIND, _UNION_CONTENT = 0, 1
_PROGRAM_PLANS, _PROGRAM_INLINE_DATA, _PROGRAM_SEGMENTS = 1, 3, 4
_PLAN_NAME, _PLAN_VALUES, _PLAN_INPUTS, _PLAN_OUTPUTS, _PLAN_CHAINS = 0, 2, 3, 4, 5
_PLAN_DELEGATES, _PLAN_BUFFER_SIZES = 7, 8
_CHAIN_INSTRUCTIONS = 2
_CALL_TARGET, _CALL_ARGUMENTS = 0, 1
_DELEGATE_BACKEND, _DELEGATE_DATA = 0, 1
_DATA_IS_SEGMENT, _DATA_INDEX = 0, 1
_TENSOR_TYPE, _TENSOR_SIZES, _TENSOR_DIM_ORDER, _TENSOR_DYNAMISM = 0, 2, 3, 8
_BUNDLED_SUITES, _BUNDLED_CONTENT = 1, 2
_SUITE_METHOD, _SUITE_CASES = 0, 1
_CASE_OUTPUTS = 1
_SAMPLE_TYPE, _SAMPLE_SIZES, _SAMPLE_DATA = 0, 1, 2

# These are kinds of union.
_TENSOR_VALUE, _SAMPLE_TENSOR = 5, 1
_KERNEL_CALL, _DELEGATE_CALL = 1, 2

_DTYPES = {
    0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 5: "float16", 6: "float32",
    7: "float64", 9: "complex64", 10: "complex128", 11: "bool", 15: "bfloat16", 27: "uint16",
    28: "uint32", 29: "uint64",
}  # fmt: skip


@dataclass(frozen=True)
class TensorType:
    """The type and shape of a tensor in a model. A dynamic one has its largest shape."""

    dtype: str
    """This is empty for a type that is no plain number."""
    shape: tuple[int, ...]
    dynamic: bool
    row_major: bool

    def __str__(self) -> str:
        text = tensors.describe(self.dtype, self.shape)
        return f"{text} or smaller" if self.dynamic else text

    def shape_of(self, given: Tensor) -> tuple[int, ...] | None:
        """Return the shape in which the runner takes the tensor, or None if none fits.

        A raw one may be smaller only in the outermost dimension that is not 1.
        """
        if given.shape is not None:
            same_rank = len(given.shape) == len(self.shape)
            fits = same_rank and all(map(self._allows, given.shape, self.shape))
            if not fits:
                return None
            return given.shape
        size = len(given.data)
        full_size = math.prod(self.shape) * tensors.element_size(self.dtype)
        if size == full_size:
            return self.shape
        for dimension, bound in enumerate(self.shape):
            if bound > 1 and size and self._allows(size, full_size):
                count, rest = divmod(size, full_size // bound)
                if rest:
                    return None
                return (*self.shape[:dimension], count, *self.shape[dimension + 1 :])
        return None

    def _allows(self, size: int, bound: int) -> bool:
        return size == bound or (self.dynamic and size < bound)


@dataclass(frozen=True)
class Method:
    """One method of a model. Its inputs and outputs are those that are tensors, by position."""

    name: str
    others: list[str]
    """These are the names of the model's other methods."""
    inputs: dict[int, TensorType]
    outputs: dict[int, TensorType]
    backends: list[str]
    planned_bytes: int
    kernels: dict[int, GraphNode]
    """These are the operators outside any delegate, by instruction."""
    delegates: dict[int, list[GraphNode]]
    """These are the nodes of each XNNPACK delegate, by the instruction that calls it."""
    expected: tuple[Tensor, ...] = ()
    """These are the outputs of a bundled program's first test case."""


def read_method(path: Path, name: str | None) -> Method | None:
    """Return the method of that name, or the first.

    For a file that cannot be read the result is None, and the runner is left to say why.
    """
    try:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if content[4:8] != _BUNDLED_PROGRAM:
            return _read_program(content, name, path)
        bundled = Table.root(content)
        method = _read_program(bundled.data(_BUNDLED_CONTENT), name, path)
        return replace(method, expected=_expected_outputs(bundled, method.name))
    except flatbuffer.DAMAGE:
        return None


def _read_program(content: memoryview, name: str | None, path: Path) -> Method:
    if content[4:8] != _PROGRAM:
        raise ValueError("this is no program")
    program = Table.root(content)
    plans = {plan.text(_PLAN_NAME): plan for plan in program.tables(_PROGRAM_PLANS)}
    if name is None:
        name = next(iter(plans), "")
    elif name not in plans:
        raise UsageError(f"{path} has no method `{name}`", remedy=f"it has: {', '.join(plans)}")
    plan = plans[name]
    values = [_tensor_type(value) for value in plan.tables(_PLAN_VALUES)]
    delegates = plan.tables(_PLAN_DELEGATES)

    kernels = {}
    graphs = {}
    instructions = plan.tables(_PLAN_CHAINS)[0].tables(_CHAIN_INSTRUCTIONS)
    for index, instruction in enumerate(instructions):
        kind = instruction.number(_UNION_KIND, "B")
        call = instruction.table(_UNION_CONTENT)
        if kind == _KERNEL_CALL:
            kernels[index] = _kernel_node(call, values)
        elif kind == _DELEGATE_CALL:
            delegate = delegates[call.number(_CALL_TARGET, "i")]
            if delegate.text(_DELEGATE_BACKEND) == xnnpack.BACKEND:
                graphs[index] = xnnpack.read_nodes(_delegate_data(program, delegate))

    return Method(
        name=name,
        others=[other for other in plans if other != name],
        inputs=_tensors_among(plan.numbers(_PLAN_INPUTS, "i"), values),
        outputs=_tensors_among(plan.numbers(_PLAN_OUTPUTS, "i"), values),
        backends=sorted({delegate.text(_DELEGATE_BACKEND) for delegate in delegates}),
        # The first buffer is reserved, and has no memory.
        planned_bytes=sum(plan.numbers(_PLAN_BUFFER_SIZES, "q")[1:]),
        kernels=kernels,
        delegates=graphs,
    )


def _tensor_type(value: Table) -> TensorType | None:
    if value.number(_UNION_KIND, "B") != _TENSOR_VALUE:
        return None
    tensor = value.table(_UNION_CONTENT)
    order = list(tensor.data(_TENSOR_DIM_ORDER))
    return TensorType(
        dtype=_DTYPES.get(tensor.number(_TENSOR_TYPE, "b"), ""),
        shape=tensor.numbers(_TENSOR_SIZES, "i"),
        dynamic=bool(tensor.number(_TENSOR_DYNAMISM, "b")),
        row_major=order == sorted(order),
    )


def _tensors_among(
    indices: tuple[int, ...], values: list[TensorType | None]
) -> dict[int, TensorType]:
    chosen = [values[index] for index in indices]
    return {position: value for position, value in enumerate(chosen) if value}


def _kernel_node(call: Table, values: list[TensorType | None]) -> GraphNode:
    """Describe a kernel's call, whose last argument is what it returns."""
    *arguments, result = call.numbers(_CALL_ARGUMENTS, "i")
    given = filter(None, (values[index] for index in arguments if index != result))
    # The first input may be only a bias, so the first of those with the most dimensions is shown.
    input_shape = max((tensor.shape for tensor in given), key=len, default=None)
    output = values[result]
    return GraphNode(input_shape, output.shape if output else None)


def _delegate_data(program: Table, delegate: Table) -> memoryview:
    reference = delegate.table(_DELEGATE_DATA)
    index = reference.number(_DATA_INDEX, "I")
    if not reference.number(_DATA_IS_SEGMENT, "b"):
        return program.tables(_PROGRAM_INLINE_DATA)[index].data(0)
    if program.content[8:12] != _HEADER_MAGIC:
        raise ValueError("the program has segments, but no header")
    (base,) = struct.unpack_from("<Q", program.content, _HEADER_SEGMENTS_OFFSET)
    offset = program.tables(_PROGRAM_SEGMENTS)[index].number(0, "Q")
    return program.content[base + offset :]


def _expected_outputs(bundled: Table, method: str) -> tuple[Tensor, ...]:
    cases = []
    for suite in bundled.tables(_BUNDLED_SUITES):
        if suite.text(_SUITE_METHOD) == method:
            cases += suite.tables(_SUITE_CASES)
    if not cases:
        return ()
    outputs = []
    for value in cases[0].tables(_CASE_OUTPUTS):
        if value.number(_UNION_KIND, "B") == _SAMPLE_TENSOR:
            sample = value.table(_UNION_CONTENT)
            dtype = _DTYPES[sample.number(_SAMPLE_TYPE, "b")]
            shape = sample.numbers(_SAMPLE_SIZES, "i")
            outputs.append(Tensor(dtype, shape, bytes(sample.data(_SAMPLE_DATA))))
    return tuple(outputs)
