"""Gives the operators of a profile their shapes and module names."""

from collections import defaultdict

from msgspec.structs import replace

from buildctl.profiling.executorch import names, xnnpack
from buildctl.profiling.executorch.etrecord import ModuleNames
from buildctl.profiling.executorch.program import Method
from buildctl.profiling.executorch.xnnpack import GraphNode
from buildctl.profiling.results import Event

_Nodes = dict[tuple[int | None, str], GraphNode]


def annotate(
    events: list[Event], method: Method | None, modules: ModuleNames | None
) -> list[Event]:
    """Return the events with whatever the model and its ETRecord say of each operator."""
    nodes: _Nodes = {}
    dynamic = False
    if method:
        nodes = _match_nodes(events, method)
        dynamic = any(tensor.dynamic for tensor in method.inputs.values())
    annotated = []
    for event in events:
        node = nodes.get((event.instruction, event.name))
        if node:
            event = replace(event, shapes=_shapes(node, dynamic))
        if modules and event.kind == "operator":
            event = replace(event, module=_module(event, node, modules))
        annotated.append(event)
    return annotated


def _match_nodes(events: list[Event], method: Method) -> _Nodes:
    operators = defaultdict(list)
    for event in events:
        if event.kind == "operator" and event.instruction is not None:
            operators[event.instruction].append(event.name)
    nodes: _Nodes = {}
    for instruction, called in operators.items():
        if instruction in method.kernels:
            nodes[instruction, called[0]] = method.kernels[instruction]
        for name, node in xnnpack.match(called, method.delegates.get(instruction, [])).items():
            nodes[instruction, name] = node
    return nodes


def _shapes(node: GraphNode, dynamic: bool) -> str:
    known = [shape for shape in (node.input_shape, node.output_shape) if shape is not None]
    text = " → ".join("×".join(map(str, shape)) or "scalar" for shape in known)
    if text and dynamic:
        return f"up to {text}"
    return text


def _module(event: Event, node: GraphNode | None, modules: ModuleNames) -> str:
    if node and node.debug_handle in modules.by_debug_handle:
        return modules.by_debug_handle[node.debug_handle]
    if names.qnn_node(event.name) in modules.by_qnn_node:
        return modules.by_qnn_node[names.qnn_node(event.name)]
    if event.instruction is None:
        return ""
    return modules.by_instruction.get(event.instruction, "")
