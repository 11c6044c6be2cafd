"""The graph inside an XNNPACK delegate, and which of its nodes each profiled operator came from.

The format is backends/xnnpack/serialization/schema.fbs in ExecuTorch.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from buildctl.profiling.executorch import names
from buildctl.profiling.executorch.flatbuffer import Table

BACKEND = "XnnpackBackend"

_HEADER_MAGIC = b"XH00"
_HEADER_GRAPH_OFFSET = 10
_GRAPH_NODES, _GRAPH_VALUES = 1, 2
_NODE_KIND, _NODE_CONTENT, _NODE_DEBUG_HANDLE = 0, 1, 2
_VALUE_KIND, _VALUE_CONTENT = 0, 1
_TENSOR_DIMS, _TENSOR_ID = 2, 6
_QUANTIZED_VALUE = 2

# XNNPACK may turn one kind of layer into another, so all layers count as one family.
_LAYER = "layer"
# For each kind of node: its family, and the fields that hold its first input and its output.
_NODE_KINDS = {
    2: (_LAYER, 0, 3),  # XNNFullyConnected
    7: (_LAYER, 15, 18),  # XNNConv2d
    13: (_LAYER, 15, 18),  # XNNDepthwiseConv2d
    37: (_LAYER, 0, 2),  # XNNBatchMatrixMultiply
    39: (_LAYER, 15, 18),  # XNNConvTranspose2d
    3: ("Softmax", 0, 1),
    5: ("Transpose", 2, 3),
    11: ("Average Pooling", 10, 11),
    14: ("Max Pooling", 10, 11),
    1: ("Add", 0, 2),
    8: ("Divide", 0, 2),
    15: ("Multiply", 0, 2),
    16: ("Subtract", 0, 2),
}


@dataclass(frozen=True)
class GraphNode:
    """An operator as the model file describes it."""

    input_shape: tuple[int, ...] | None
    output_shape: tuple[int, ...] | None
    family: str = ""
    debug_handle: int | None = None
    """An ETRecord knows the operator by this number."""


def read_nodes(delegate: memoryview) -> list[GraphNode]:
    """Return those nodes of a delegate's graph that can be matched with operators, in order."""
    if delegate[4:8] == _HEADER_MAGIC:
        (offset,) = struct.unpack_from("<I", delegate, _HEADER_GRAPH_OFFSET)
        delegate = delegate[offset:]
    graph = Table.root(delegate)

    shapes = {}
    for value in graph.tables(_GRAPH_VALUES):
        tensor = value.table(_VALUE_CONTENT)
        if value.number(_VALUE_KIND, "B") == _QUANTIZED_VALUE:
            tensor = tensor.table(0)
        shapes[tensor.number(_TENSOR_ID, "I")] = tensor.numbers(_TENSOR_DIMS, "I")

    nodes = []
    for node in graph.tables(_GRAPH_NODES):
        kind = node.number(_NODE_KIND, "B")
        if kind not in _NODE_KINDS:
            continue
        family, input_field, output_field = _NODE_KINDS[kind]
        content = node.table(_NODE_CONTENT)
        input_shape = shapes.get(content.number(input_field, "I"))
        output_shape = shapes.get(content.number(output_field, "I"))
        debug_handle = node.number(_NODE_DEBUG_HANDLE, "I")
        nodes.append(GraphNode(input_shape, output_shape, family, debug_handle))
    return nodes


def match(operators: Sequence[str], nodes: Sequence[GraphNode]) -> dict[str, GraphNode]:
    """Return the node behind each operator, given the operators' names in the order of running.

    XNNPACK fuses and adds operators but keeps their order. So a family is matched in order, and
    only if it has as many operators as nodes.
    """
    families = defaultdict(list)
    for name in operators:
        family = _LAYER if names.is_layer(name) else names.operator(name)
        families[family].append(name)
    matched: dict[str, GraphNode] = {}
    for family, members in families.items():
        candidates = [node for node in nodes if node.family == family]
        if len(candidates) == len(members):
            matched.update(zip(members, candidates, strict=True))
    return matched
