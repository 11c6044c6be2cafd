"""Configuring, building and installing a recipe's CMake stages."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from buildctl.builders import acceleration, compiler_cache, relocation
from buildctl.builders.workspace import PREFIX, Workspace
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError, suggest
from buildctl.recipe.model import Define, Recipe, Stage
from buildctl.recipe.step import Step
from buildctl.recipe.text import place_of

_GENERATORS = {"ninja": "Ninja", "make": "Unix Makefiles"}
_UNUSED = re.compile(
    r"Manually-specified variables were not used by the project:\n\n((?: +\S+\n)+)"
)
_FLAGS = ("CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS", "CMAKE_ASM_FLAGS")


def stages(step: Step) -> dict[str, Stage]:
    """In order. A recipe that only bundles files of its sources has none."""
    cmake = step.recipe.cmake
    if step.stages:
        return {name: cmake.stages[name] for name in step.stages}
    return (
        {"": cmake}
        if not step.recipe.bundle or _bundles(step.recipe, "$(build)", "$(install)")
        else {}
    )


def configure(workspace: Workspace, name: str, stage: Stage, extra: Mapping[str, str]) -> set[str]:
    """Return the recipe's defines that CMake did not use."""
    source, build = _source(workspace, stage), workspace.build_folder(name)
    workspace.write_own_toolchain(stage.flags, stage.accepts)
    ours = {
        "CMAKE_BUILD_TYPE": stage.build_type,
        "CMAKE_INSTALL_PREFIX": PREFIX,
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
    }
    given = ours | dict(extra) | defines(workspace, stage)
    command = [
        "cmake",
        "-S",
        source,
        "-B",
        build,
        "-G",
        _GENERATORS[stage.generator],
        "--toolchain",
    ]
    command += [
        workspace.toolchain_file,
        *(f"-D{key}={value}" for key, value in sorted(given.items())),
    ]
    output = workspace.run([*map(str, command)], title="configuring")
    _check_compilers(workspace, build)
    return unused(output, stage)


def unused(output: str, stage: Stage) -> set[str]:
    named = {word for listed in _UNUSED.findall(output)[-1:] for word in listed.split()}
    return {
        key
        for key, value in stage.defines.items()
        if key in named and not getattr(value, "optional", False)
    }


def defines(workspace: Workspace, stage: Stage) -> dict[str, str]:
    values = {
        key: value.value if isinstance(value, Define) else value
        for key, value in stage.defines.items()
    }
    # Setting one of these would otherwise drop the flags for the platform's CPU.
    cpu = "".join(f"{flag} " for flag in workspace.step.platform.flags)
    return {
        key: (cpu if key in _FLAGS else "") + workspace.expand(value)
        for key, value in values.items()
    }


def reject_unused(workspace: Workspace, name: str, unused: set[str]) -> None:
    if unused:
        cache = (workspace.build_folder(name) / "CMakeCache.txt").read_text(errors="replace")
        known = re.findall(r"(?m)^(\w+):(?:BOOL|STRING|PATH|FILEPATH)=", cache)
        first = min(unused)
        hint = suggest(first, known)
        raise UsageError(
            f"CMake did not use {', '.join(sorted(unused))}, so the build would lack what that asks for",
            place=place_of(first),
            detail=hint if hint.startswith("did you") else "",
            remedy="mend the name or remove it; if only some versions know it, write `{value: ..., optional: true}`",
        )


def build(workspace: Workspace, name: str, stage: Stage, edited: Sequence[str] = ()) -> None:
    """`edited` are the sources that have changed since the folder was last built."""
    folder = workspace.build_folder(name)
    # No -j: with it, ninja and make would ignore the pool.
    run = partial(workspace.run, title="building", cwd=folder)
    if stage.generator == "make":
        if stage.batch or stage.precompile:
            raise UsageError(
                "`batch` and `precompile` need Ninja",
                place=place_of(workspace.step.recipe.name),
                remedy="remove them, or `generator: make`",
            )
        run(["make", "--", *stage.targets])
        return
    ccache, is_kept = compiler_cache.prepare(workspace), (folder / acceleration.FILE).exists()
    generated = acceleration.prepare(workspace, folder, stage, edited, ccache.launcher)

    def ninja(targets: Iterable[str]) -> None:
        run(
            ["ninja", "-f", acceleration.FILE, "--", *targets],
            env=ccache.environment,
            writable=ccache.writable,
        )

    if is_kept:
        _generate_again(folder, generated, ninja)
    ninja(stage.targets)


def _generate_again(
    folder: Path, generated: Sequence[str], ninja: Callable[[Iterable[str]], None]
) -> None:
    """A custom command may read any file without saying so, so each runs. What comes out the same keeps its time."""
    found = {name: folder / name for name in generated if (folder / name).is_file()}
    before = {path: (digests.of_file(path), path.stat().st_mtime_ns) for path in found.values()}
    for path in before:
        path.unlink()
    if before:
        ninja(found)
    for path, (digest, time) in before.items():
        if path.is_file() and not path.is_symlink() and digests.of_file(path) == digest:
            os.utime(path, ns=(path.stat().st_atime_ns, time))


def install(workspace: Workspace, name: str, stage: Stage) -> None:
    step = workspace.step
    is_needed = (
        name not in ("", *step.stages[-1:])
        or not step.recipe.bundle
        or _bundles(step.recipe, "$(install)")
    )
    if not (is_needed if stage.install is None else stage.install):
        return
    command = ["cmake", "--install", str(workspace.build_folder(name)), "--prefix", PREFIX]
    for component in [["--component", each] for each in stage.components] or [[]]:
        workspace.run(
            [*command, *component],
            title="installing",
            env={"DESTDIR": str(workspace.root / "install")},
        )
    relocation.relocate(workspace)


def tool(workspace: Workspace, variable: str) -> Path | None:
    """A program that CMake found for the platform, such as CMAKE_STRIP."""
    for cache in sorted(workspace.root.glob("build/*/CMakeCache.txt")) + list(
        workspace.root.glob("build/CMakeCache.txt")
    ):
        if found := re.search(rf"(?m)^{variable}:\w+=(/.+)$", cache.read_text(errors="replace")):
            return Path(found[1])
    return None


def _bundles(recipe: Recipe, *lookups: str) -> bool:
    return any(lookup in origin for origin in recipe.bundle.values() for lookup in lookups)


def _source(workspace: Workspace, stage: Stage) -> Path:
    source = Path(workspace.expand(stage.source))
    if not (source / "CMakeLists.txt").is_file():
        near = [
            path.parent
            for path in files.walk(workspace.root / "src")
            if path.name == "CMakeLists.txt"
        ]
        found = [
            str(path.relative_to(workspace.root / "src"))
            for path in sorted(near, key=lambda p: len(p.parts))[:3]
        ]
        raise UsageError(
            f"there is no CMakeLists.txt in {stage.source}",
            place=place_of(stage.source) or place_of(workspace.step.recipe.name),
            detail=f"there is one in {', '.join(found)}" if found else "",
            remedy="set `cmake.source` to its folder, such as $(sources.NAME)/cmake",
        )
    return source


def _check_compilers(workspace: Workspace, build: Path) -> None:
    """A compiler or a sysroot that is not in the key could change, and leave a stale bundle behind."""
    known = [workspace.root, *workspace.visible]
    for record in build.glob("CMakeFiles/*/CMake*Compiler.cmake"):
        text = record.read_text(errors="replace")
        named = re.findall(r'(?m)^set\(CMAKE_(?:C|CXX)_COMPILER "(/.+)"\)', text)
        listed = re.findall(
            r'(?m)^set\(CMAKE_(?:C|CXX)_IMPLICIT_INCLUDE_DIRECTORIES "(.+)"\)', text
        )
        for path in map(
            Path, [*named, *(folder for folders in listed for folder in folders.split(";"))]
        ):
            is_known = any(
                each.is_relative_to(folder) for each in (path, path.resolve()) for folder in known
            )
            # Debian's cross compilers also search the machine's own headers, which the sandbox hides.
            if (
                not is_known
                and not path.is_relative_to("/usr/include")
                and path != Path("/usr/local/include")
            ):
                raise BuildctlError(
                    f"the compiler of {workspace.step.platform.name} uses {path}, which the platform does not declare",
                    place=place_of(workspace.step.platform.name),
                    remedy="list it under `toolchain.folders` in the platform's file, so that a change to it rebuilds",
                )
