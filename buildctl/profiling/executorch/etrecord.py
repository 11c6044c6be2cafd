"""Reads which PyTorch module each operator came from out of an ETRecord.

An ETRecord is a zip file. Only its JSON members are read, so nothing in it is ever run.
"""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from buildctl.core.errors import UsageError

_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, AttributeError)


@dataclass(frozen=True)
class ModuleNames:
    """The module behind each operator of one method, by each way in which an operator is known."""

    by_debug_handle: dict[int, str]
    by_instruction: dict[int, str]
    """A delegate's call has a name here only if all of its operators are of one module."""
    by_qnn_node: dict[str, str]
    delegate_calls: set[int]
    """These are the instructions that call a delegate."""


def read(path: Path, method: str) -> ModuleNames:
    """Read the names for a method, or for the first one if `method` is empty."""
    try:
        with zipfile.ZipFile(path) as record:
            return _read(record, method)
    except _DAMAGE as cause:
        raise UsageError(
            f"{path} is not an ETRecord of this model",
            remedy="export with generate_etrecord=True, and save the program's get_etrecord()",
        ) from cause


def _read(record: zipfile.ZipFile, method: str) -> ModuleNames:
    handles_by_method = json.loads(record.read("debug_handle_map"))
    method = method or next(iter(handles_by_method), "")
    handles = {int(index): handle for index, handle in handles_by_method[method].items()}

    by_debug_handle = {}
    for node in _nodes(record, f"edge_dialect_exported_program/{method}"):
        if "debug_handle" in node["metadata"] and _module(node):
            by_debug_handle[int(node["metadata"]["debug_handle"])] = _module(node)

    by_instruction = {}
    delegate_calls = set()
    for instruction, handle in handles.items():
        if not isinstance(handle, list):
            by_instruction[instruction] = by_debug_handle.get(handle, "")
            continue
        delegate_calls.add(instruction)
        modules = {by_debug_handle.get(each, "") for each in handle}
        if len(modules) == 1:
            by_instruction[instruction] = modules.pop()

    # QNN names its operators after the nodes of the graph that its own passes leave.
    lowered = f"edge_after_transform/{method}"
    by_qnn_node = {}
    if lowered in record.namelist():
        by_qnn_node = {node["name"]: _module(node) for node in _nodes(record, lowered)}
    return ModuleNames(by_debug_handle, by_instruction, by_qnn_node, delegate_calls)


def _nodes(record: zipfile.ZipFile, member: str) -> list[Any]:
    return list(json.loads(record.read(member))["graph_module"]["graph"]["nodes"])


def _module(node: Any) -> str:
    """Return the innermost module's path from a stack such as `key,path,class;key,path,class`."""
    stack: str = node["metadata"].get("nn_module_stack", "")
    innermost = stack.rpartition(";")[2]
    path, _, module_class = innermost.partition(",")[2].rpartition(",")
    # A bare index into a Sequential says little by itself.
    if path.isdecimal():
        return f"{path} ({module_class.rpartition('.')[2]})"
    return path
