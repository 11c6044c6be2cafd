"""This module refuses code that is compiled throughout for a newer CPU than the platform's.

Single objects may be, since a program can ask the CPU before it calls them. The compiler is asked
what its flags mean, by the macros that they define.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from buildctl.audit import symbols
from buildctl.audit.elf import Elf
from buildctl.audit.findings import listing
from buildctl.audit.tree import FileTree, read
from buildctl.builders.records import CpuChoice, Link, Records
from buildctl.builders.workspace import Workspace
from buildctl.core import process
from buildctl.core.errors import BuildctlError

_FEATURE = {
    "aarch64": re.compile(r"#define __ARM_FEATURE_(\w+) "),
    "x86_64": re.compile(r"#define __([A-Z0-9][A-Z0-9_]*)__ 1\n"),
}
# These tell of a convention, or of instructions that an older CPU ignores.
_HARMLESS = re.compile(r"(BTI|PAC|GCS)(_DEFAULT)?|LONG_DOUBLE_\d+|ILP32|SHSTK|CET|.*_MATH")
# qemu and the compilers spell these CPUs differently.
_X86_NAMES = {"qemu64": "nocona", "skylake-client": "skylake", "epyc": "znver1"}
_REMEDY = (
    "give such flags only to the files that are chosen at run time, or turn them off with the"
    " project's own option;\nif every device has that CPU, build for a platform of your own"
    " that says so in `cpu` and `flags`"
)


def check(
    workspace: Workspace, records: Records, tree: FileTree, links: Mapping[str, Link]
) -> None:
    """Refuse a program, or a whole build, that no device with the platform's CPU could run."""
    judge = _Judge(workspace, records.platform_flags)
    choices = set(records.objects.values())
    if not any(map(judge.missing_features, choices)):
        return
    for name, link in links.items():
        file = tree.elves[name]
        paths = [path for path in (*link.inputs, link.output) if path in records.objects]
        objects = {path: records.objects[path] for path in paths if path}
        newer = [path for path, choice in objects.items() if judge.missing_features(choice)]
        if not newer:
            continue
        is_throughout = len(newer) == len(objects)
        if file.kind == "program" and (is_throughout or any(map(_defines_main, newer))):
            raise judge.refusal(name, objects[newer[0]])
        if file.is_linkable and is_throughout:
            workspace.warnings.append(
                f"{name} {judge.cause(objects[newer[0]])};"
                " a program must ask the CPU before it calls this library"
            )
    if all(map(judge.missing_features, choices)):
        first = min(choices, key=lambda choice: choice.flags)
        raise judge.refusal(f"all of {workspace.step.recipe.name}", first)


class _Judge:
    """This holds the flags of objects against the platform's."""

    def __init__(self, workspace: Workspace, platform_flags: Sequence[str]) -> None:
        self._workspace = workspace
        self._platform = workspace.step.platform
        self._platform_flags = platform_flags
        self._answers: dict[tuple[str, ...], set[str]] = {}

    def missing_features(self, choice: CpuChoice) -> set[str]:
        """Return what the compiler may use with these flags, and the platform's CPU lacks."""
        if not self._own_flags(choice):
            return set()
        compiler = [choice.compiler, *filter(_is_target, choice.flags)]
        features = self._features(choice.compiler, *choice.flags)
        features = features - self._features(*compiler, *self._platform_flags)
        if features:
            features -= self._features(*compiler, self._cpu_flag())
        return features

    def cause(self, choice: CpuChoice) -> str:
        """Return the words that say how the flags exceed the platform."""
        flags = " ".join(self._own_flags(choice))
        features = listing(sorted(self.missing_features(choice)), 6)
        return (
            f"is compiled with {flags}, for a newer CPU than {self._platform.name} promises:"
            f" it may use {features}"
        )

    def refusal(self, subject: str, choice: CpuChoice) -> BuildctlError:
        """Return the error for code that would die of an illegal instruction."""
        return BuildctlError(f"{subject} {self.cause(choice)}", remedy=_REMEDY)

    def _own_flags(self, choice: CpuChoice) -> list[str]:
        flags = [flag for flag in choice.flags if flag not in self._platform_flags]
        return [flag for flag in dict.fromkeys(flags) if not _is_target(flag)]

    def _cpu_flag(self) -> str:
        cpu = self._platform.cpu.lower()
        if self._platform.arch == "x86_64":
            return f"-march={_X86_NAMES.get(cpu, cpu)}"
        # qemu's CPUs have the cryptographic instructions, which no compiler uses unasked.
        return f"-mcpu={cpu}+crypto"

    def _features(self, *command: str) -> set[str]:
        """Return the features that a compiler announces, or none if it rejects the flags."""
        if command not in self._answers:
            workspace = self._workspace
            words = [*command, "-dM", "-E", "-x", "c", "/dev/null"]
            confined = workspace.world.confine(words, workspace.root, writable=())
            macros = process.run(confined, env=workspace.environment, check=False).stdout
            names = _FEATURE[self._platform.arch].findall(macros)
            self._answers[command] = {name for name in names if not _HARMLESS.fullmatch(name)}
        return self._answers[command]


def _is_target(flag: str) -> bool:
    return flag.startswith("--target=")


def _defines_main(path: Path) -> bool:
    file = read(path) if path.is_file() else None
    return isinstance(file, Elf) and "main" in symbols.defined(file)
