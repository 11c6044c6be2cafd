"""Making installed .pc and CMake files work from wherever the bundle is unpacked."""

import os
import re

from buildctl.builders.workspace import PREFIX, Workspace
from buildctl.core import files

_OWN_FOLDER = {".pc": "${pcfiledir}", ".cmake": "${CMAKE_CURRENT_LIST_DIR}"}


def relocate(workspace: Workspace) -> None:
    # What a recipe needs is unpacked into one prefix with it, so a path into `needs` is a path into its own.
    prefixes = "|".join(
        re.escape(str(path)) for path in (workspace.installed, workspace.needs, PREFIX)
    )
    own = re.compile(rf"(?:(?<![\w./}}-])|(?<=-[IL]))(?:{prefixes})(?![\w.-])")
    inputs = "|".join(re.escape(str(path)) for path in workspace.prefixes if path != workspace.root)
    system_library = re.compile(rf"(?:{inputs})/[^\s;\"]*/lib([\w+-]+)\.(?:so|a)\b")
    for name in files.names(workspace.installed):
        if (
            name.endswith(tuple(_OWN_FOLDER))
            and not (path := workspace.installed / name).is_symlink()
        ):
            text = path.read_bytes().decode(errors="surrogateescape")
            here = f"{_OWN_FOLDER[name[name.rindex('.') :]]}/{os.path.relpath(workspace.installed, path.parent)}"
            moved = own.sub(here, system_library.sub(r"-l\1", text))
            if moved != text:
                files.write(path, moved.encode(errors="surrogateescape"))
