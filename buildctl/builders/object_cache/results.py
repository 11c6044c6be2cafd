"""This module keeps the results of a compiler's runs, and finds one that is still good."""

import hashlib
import json
import os
from contextlib import suppress
from typing import NamedTuple

from buildctl.builders.object_cache.checks import RandomNames
from buildctl.builders.object_cache.command import CompileCommand
from buildctl.builders.object_cache.dependencies import Dependencies, FileSystem, read_file
from buildctl.builders.object_cache.launcher import VARIABLE
from buildctl.builders.object_cache.storage import ObjectStorage, Result

# These differ from run to run or from machine to machine, and no compiler reads them.
_VOLATILE = frozenset((VARIABLE, "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "OLDPWD", "SHLVL", "_"))
_VOLATILE |= {"http_proxy", "https_proxy", "ftp_proxy", "PYTHONUSERBASE"}


class Ending(NamedTuple):
    """This is what a run has left, other than files."""

    status: int
    printed: bytes
    messages: bytes


class Results:
    """These are the results in one project's storage."""

    def __init__(self, storage: ObjectStorage, files: FileSystem, toolchain: str) -> None:
        self.used: list[Result] = []
        self._storage = storage
        self._files = files
        self._toolchain = toolchain

    def restore(self, command: CompileCommand) -> Ending | None:
        """Write the files that the command would write, if the cache has them."""
        names = RandomNames(command)
        key = self._key(command, names)
        for digest in self._storage.variants(key):
            # A description may come from a shared cache, and so be anything at all.
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                described = json.loads(names.show(self._storage.blob(digest) or b""))
                dependencies = Dependencies(*described["dependencies"])
                printed, messages = (text.encode("latin-1") for text in described["texts"])
                ending = Ending(int(described["status"]), printed, messages)
                outputs = dict(zip(_outputs(command, ending), described["blobs"], strict=True))
                is_good = described["key"] == key and self._files.are_unchanged(dependencies)
                if is_good and self._write(outputs, names):
                    self.used.append((key, digest, *outputs.values()))
                    self._name_by_inputs(command, key, dependencies)
                    return ending
        return None

    def keep(self, command: CompileCommand, dependencies: Dependencies, ending: Ending) -> None:
        """Keep what a command has just written."""
        names = RandomNames(command)
        key = self._key(command, names)
        blobs = []
        for path in _outputs(command, ending):
            blobs.append(self._storage.add_blob(names.hide(read_file(path))))
        described = {
            "key": key,
            "dependencies": dependencies,
            "status": ending.status,
            "texts": [ending.printed.decode("latin-1"), ending.messages.decode("latin-1")],
            "blobs": blobs,
        }
        digest = self._storage.add_blob(names.hide(json.dumps(described).encode()))
        self._storage.add_variant(key, digest)
        self.used.append((key, digest, *blobs))
        self._name_by_inputs(command, key, dependencies)

    def _name_by_inputs(self, command: CompileCommand, key: str, inputs: Dependencies) -> None:
        """Let objects depend on what a precompiled header was made from, and not on its bytes.

        gcc never makes the same bytes twice, and a new machine may have to make the header anew.
        """
        if command.makes_precompiled_header:
            digest = hashlib.sha256(json.dumps([key, inputs]).encode()).hexdigest()
            self._files.remember(command.output, digest)

    def _write(self, outputs: dict[str, str], names: RandomNames) -> bool:
        """Write each blob to its path, and tell whether all of them were there and sound."""
        for path, digest in outputs.items():
            kept = self._storage.blob(digest)
            if kept is None:
                return False
            content = names.show(kept)
            with suppress(FileNotFoundError):
                os.unlink(path)
            mode = 0o777 if _is_program(content) else 0o666
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                file.write(content)
        return True

    def _key(self, command: CompileCommand, names: RandomNames) -> str:
        environment = sorted(
            pair for pair in command.environment.items() if pair[0] not in _VOLATILE
        )
        inputs = [self._files.digest(source) for source in command.sources]
        for path in command.linked_files:
            if not self._files.is_pinned(path):
                inputs.append(hashlib.sha256(names.hide(read_file(path))).hexdigest())
        parts = (self._toolchain, command.cwd, command.words, environment, inputs)
        return hashlib.sha256(names.hide(ascii(parts).encode())).hexdigest()


def _outputs(command: CompileCommand, ending: Ending) -> list[str]:
    if ending.status:
        return []
    return list(filter(None, [command.output, command.dependency_file]))


def _is_program(content: bytes) -> bool:
    """Tell whether this is an ELF file of any type but 1, which is that of an object."""
    return content.startswith(b"\x7fELF") and 1 not in content[16:18]
