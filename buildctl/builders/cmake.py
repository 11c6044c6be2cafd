"""This builder configures, builds and installs a recipe's CMake stages."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from buildctl.builders import file_api, installing, toolchain
from buildctl.builders.batching import acceleration
from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.core.errors import BuildctlError, UsageError, suggest
from buildctl.recipe.layout import PREFIX
from buildctl.recipe.model import Define, Stage
from buildctl.recipe.text import place_of

_GENERATORS = {"ninja": "Ninja", "make": "Unix Makefiles"}
_UNUSED = re.compile(
    r"Manually-specified variables were not used by the project:\n\n((?: +\S+\n)+)"
)
_FLAG_VARIABLES = ("CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS", "CMAKE_ASM_FLAGS")
_SETTABLE_TYPES = ("BOOL", "STRING", "PATH", "FILEPATH")
# Debian's cross compilers also search the machine's own headers, which the sandbox hides.
_HIDDEN_HEADERS = ("/usr/include", "/usr/local/include")


class CMakeBuilder:
    """This builds with CMake, and Ninja or make."""

    def __init__(self, workspace: Workspace, extra_defines: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._extra_defines = extra_defines
        self._stages = workspace.step.cmake_stages
        self._never_used = set(workspace.step.recipe.cmake.defines)

    @property
    def stages(self) -> list[str]:
        """Return the names of the recipe's stages."""
        return list(self._stages)

    def configure(self, stage: str, options: Sequence[str] = ()) -> None:
        """Run CMake, and check what it has made of the recipe's settings."""
        workspace = self._workspace
        settings = self._stages[stage]
        if settings.generator == "make" and (settings.batch or settings.precompile):
            raise UsageError(
                "`batch` and `precompile` need Ninja",
                place=place_of(workspace.step.recipe.name),
                remedy="remove them, or `generator: make`",
            )
        folder = workspace.build_folder(stage)
        installs_chosen_targets = bool(settings.targets) and workspace.step.needs_install(stage)
        file_api.ask(workspace.real(folder), about_targets=installs_chosen_targets)
        toolchain.write_for_project(workspace, settings.flags, settings.accepts)
        variables = {
            "CMAKE_BUILD_TYPE": settings.build_type,
            "CMAKE_INSTALL_PREFIX": PREFIX,
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            **self._extra_defines,
            **defines(workspace, settings),
        }
        command = ["cmake", "-S", str(self._source_folder(settings)), "-B", str(folder)]
        command += ["-G", _GENERATORS[settings.generator]]
        command += ["--toolchain", str(workspace.toolchain_file), *define_options(variables)]
        output = workspace.run([*command, *options], title="configuring")

        answers = file_api.Answers(workspace.real(folder))
        self._check_compilers(answers)
        self._check_defines(stage, unused_defines(output, settings), answers)
        if installs_chosen_targets:
            _check_installable(settings, answers)

    def build(self, stage: str) -> None:
        """Run Ninja or make. Neither gets -j, with which it would ignore the pool of jobs."""
        settings = self._stages[stage]
        folder = self._workspace.build_folder(stage)
        command = ["make"]
        if settings.generator == "ninja":
            acceleration.prepare(self._workspace, folder, settings)
            command = ["ninja", "-f", acceleration.FILE]
        self._workspace.run([*command, "--", *settings.targets], title="building", cwd=folder)

    def install(self, stage: str) -> None:
        """Run the project's install rules, unless the recipe says not to."""
        settings = self._stages[stage]
        if settings.install is not False:
            folder = self._workspace.build_folder(stage)
            installing.install(self._workspace, folder, settings.components)

    def _source_folder(self, settings: Stage) -> Path:
        workspace = self._workspace
        source = Path(workspace.expand(settings.source))
        if workspace.real(source / "CMakeLists.txt").is_file():
            return source
        paths = map(Path, files.names(workspace.real(workspace.root / "src")))
        others = [path.parent for path in paths if path.name == "CMakeLists.txt"]
        nearest = ", ".join(map(str, sorted(others, key=lambda path: len(path.parts))[:3]))
        raise UsageError(
            f"there is no CMakeLists.txt in {settings.source}",
            place=place_of(settings.source) or place_of(workspace.step.recipe.name),
            detail=nearest and f"there is one in {nearest}",
            remedy="set `cmake.source` to its folder, such as $(sources.NAME)/cmake",
        )

    def _check_defines(self, stage: str, unused: set[str], answers: file_api.Answers) -> None:
        """A define that the stages share need only be used by one of them."""
        self._never_used &= unused
        wrong = unused - self._workspace.step.recipe.cmake.defines.keys()
        if stage == self.stages[-1]:
            wrong |= self._never_used
        reject_unused(wrong, answers)

    def _check_compilers(self, answers: file_api.Answers) -> None:
        """A compiler or a sysroot that is not in the key could change, and leave a stale bundle."""
        world = self._workspace.world
        platform = self._workspace.step.platform
        programs = [Path(each["path"]) for each in answers.compilers if "path" in each]
        for path in [*programs, *answers.implicit("includeDirectories")]:
            is_declared = path.is_relative_to(world.root) or world.is_input(path)
            is_hidden = any(path.is_relative_to(folder) for folder in _HIDDEN_HEADERS)
            if not (is_declared or is_hidden or world.follow(path)):
                raise BuildctlError(
                    f"the compiler of {platform.name} uses {path},"
                    " which the platform does not declare",
                    place=place_of(platform.name),
                    remedy="list it under `toolchain.folders` in the platform's file,"
                    " so that a change to it rebuilds",
                )


def defines(workspace: Workspace, settings: Stage) -> dict[str, str]:
    """Return a stage's cache variables, with their look-ups filled in."""
    found = {}
    for name, define in settings.defines.items():
        found[name] = workspace.expand(define.value if isinstance(define, Define) else define)
        if name in _FLAG_VARIABLES:
            # Setting one of these would otherwise drop the flags for the platform's CPU.
            found[name] = " ".join([*workspace.step.platform.flags, found[name]])
    return found


def define_options(variables: Mapping[str, str]) -> list[str]:
    """Return the -D options that give CMake exactly these values."""
    # CMake takes off one pair of quotes and, where there is none, any spaces at the end.
    return [f"-D{name}='{value}'" for name, value in sorted(variables.items())]


def unused_defines(output: str, settings: Stage) -> set[str]:
    """Return the defines that a stage needs, and that CMake says it has not used."""
    reports = _UNUSED.findall(output)
    named = reports[-1].split() if reports else []
    unused = set()
    for name, define in settings.defines.items():
        if name in named and not (isinstance(define, Define) and define.optional):
            unused.add(name)
    return unused


def reject_unused(unused: Collection[str], answers: file_api.Answers) -> None:
    """Refuse to build if CMake has ignored any define."""
    if not unused:
        return
    known = [name for name, entry in answers.variables.items() if entry["type"] in _SETTABLE_TYPES]
    hint = suggest(min(unused), known)
    raise UsageError(
        f"CMake did not use {', '.join(sorted(unused))}, so the build would lack what it asks for",
        place=place_of(min(unused)),
        detail=hint if hint.startswith("did you") else "",
        remedy="mend the name or remove it;"
        " if only some versions know it, write `{value: ..., optional: true}`",
    )


def _check_installable(settings: Stage, answers: file_api.Answers) -> None:
    missing = answers.installed_but_not_built(settings.targets, settings.components)
    if missing:
        first = settings.targets[0]
        raise UsageError(
            f"the project also installs {', '.join(missing[:10])}, which `targets` leaves out",
            place=place_of(first),
            remedy="add them to `targets`, choose `components`, or name the files to bundle,"
            f" as in `bundle: {{bin/{first}: $(build)/{first}}}`",
        )
