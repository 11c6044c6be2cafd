"""This builder cross-builds a scikit-build-core project as a wheel.

A Python for this machine runs the build, with the headers of the device's Python.
"""

import json
import shlex
import tomllib
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from buildctl.audit.elf import Elf
from buildctl.audit.tree import FileTree
from buildctl.builders import cmake, file_api, toolchain
from buildctl.builders.libraries import LibraryFinder, is_same_library
from buildctl.builders.records import Records
from buildctl.builders.workspace import Workspace
from buildctl.core import archives, files
from buildctl.core.errors import UsageError
from buildctl.recipe.model import Wheel
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.text import place_of

_SUPPLIED = ("scikit-build-core", "cmake", "ninja")
# These are pure Python. They run on the pinned interpreter, whose zlib decides the wheel's bytes.
_TOOLS = ("scikit_build_core", "auditwheel", "elftools", "packaging", "pathspec")
_RUN_BACKEND = (
    "import json, sys, scikit_build_core.build as backend;"
    " backend.build_wheel(sys.argv[1], json.loads(sys.argv[2]))"
)
# A wheel cannot bring a newer libstdc++ along: Python may have loaded the device's own by then.
_OWN_LIBSTDCXX = ("-static-libstdc++", "-Wl,--exclude-libs=libstdc++.a")


class WheelBuilder:
    """This builds with scikit-build-core, and finishes the wheel with auditwheel."""

    stages = ("",)

    def __init__(
        self, workspace: Workspace, wheel: Wheel, extra_defines: Mapping[str, str]
    ) -> None:
        self._workspace = workspace
        self._wheel = wheel
        self._extra_defines = extra_defines
        self._settings = workspace.step.recipe.cmake
        self._source = Path(workspace.expand(self._settings.source))
        self._tools = workspace.root / "wheel-tools"
        self._unrepaired = workspace.root / "tmp/wheel"
        self._abi = (
            f"cpython-{wheel.python.replace('.', '')}-{workspace.step.platform.arch}-linux-gnu"
        )

    def configure(self, stage: str) -> None:
        """Check the project, and set up the tools. The back end runs CMake itself."""
        workspace = self._workspace
        self._check_project()
        flags = [*self._settings.flags, *_OWN_LIBSTDCXX]
        toolchain.write_for_project(workspace, flags, self._settings.accepts)
        file_api.ask(workspace.real(workspace.build_folder()))
        linked = [self._device_configuration()]
        for name in _TOOLS:
            spec = find_spec(name)
            assert spec and spec.origin
            package = Path(spec.origin).parent
            linked += [package, *package.parent.glob(f"{name}-*.dist-info")]
        workspace.real(self._tools).mkdir()
        for path in linked:
            workspace.real(self._tools / path.name).symlink_to(path)

    def build(self, stage: str) -> None:
        """Have the back end configure, compile and pack the wheel."""
        workspace = self._workspace
        defines = self._python_defines() | dict(self._extra_defines)
        defines |= cmake.defines(workspace, self._settings)
        environment = {
            "PYTHONPATH": str(self._tools),
            "CMAKE_ARGS": shlex.join(cmake.define_options(defines)),
            "SETUPTOOLS_EXT_SUFFIX": f".{self._abi}.so",
            "_PYTHON_HOST_PLATFORM": f"linux-{workspace.step.platform.arch}",
            "_PYTHON_SYSCONFIGDATA_NAME": self._device_configuration().stem,
        }
        command = [str(workspace.python), "-P", "-c", _RUN_BACKEND, str(self._unrepaired)]
        command.append(json.dumps(self._backend_settings()))
        output = workspace.run(
            command, title="building the wheel", cwd=self._source, env=environment
        )
        answers = file_api.Answers(workspace.real(workspace.build_folder()))
        cmake.reject_unused(cmake.unused_defines(output, self._settings), answers)

    def install(self, stage: str) -> None:
        """Bring in the libraries that the wheel needs, tag it, and leave it in wheels/."""
        workspace = self._workspace
        (wheel,) = files.names(workspace.real(self._unrepaired))
        folders = [self._gather_libraries(self._unrepaired / wheel), *workspace.runtime_folders]
        command = [str(workspace.python), "-P", "-m", "auditwheel", "repair"]
        command += ["--allow-pure-python-wheel", str(self._unrepaired / wheel)]
        command.append(f"--wheel-dir={workspace.installed / 'wheels'}")
        command.append(f"--ldpaths={':'.join(map(str, folders))}")
        command += [f"--exclude={name}" for name in workspace.step.recipe.device.libraries]
        environment = {"PYTHONPATH": str(self._tools)}
        workspace.run(command, title="auditwheel", env=environment, may_compile=False)

    def _gather_libraries(self, wheel: Path) -> Path:
        """Return a new folder with a link to each library that the wheel's files mean.

        auditwheel searches by name, so it is given no other choice.
        """
        workspace = self._workspace
        unpacked = workspace.real(workspace.root / "tmp/wheel-files")
        archives.unpack(workspace.real(wheel), unpacked)
        finder = LibraryFinder(workspace, Records(workspace), workspace.conan_libraries)
        loadable = FileTree(unpacked).loadable(workspace.step.platform.arch)
        pending = [finder.dependent(name, file, file.path) for name, file in loadable.items()]
        chosen: dict[str, Elf] = {}
        while pending:
            dependent = pending.pop(0)
            for library in dependent.file.needed:
                if "/" in library or workspace.step.platform.has(library):
                    continue
                found = finder.to_bring(dependent, library)
                if found is None or finder.is_from_runtime(found.path):
                    continue
                if library not in chosen:
                    chosen[library] = found
                    pending.append(finder.dependent(library, found, found.path, dependent.link))
                elif not is_same_library(chosen[library], found):
                    raise finder.conflict(
                        library,
                        f"{dependent.name} needs {finder.shown(found.path)}",
                        f"another file needs {finder.shown(chosen[library].path)}",
                    )
        folder = workspace.root / "tmp/wheel-libraries"
        workspace.real(folder).mkdir()
        for library, file in chosen.items():
            workspace.real(folder / library).symlink_to(finder.seen(file.path))
        return folder

    def _device_configuration(self) -> Path:
        folder = self._workspace.prefix(CondaRole.PYTHON) / f"lib/python{self._wheel.python}"
        (found,) = self._workspace.real(folder).glob("_sysconfigdata__linux_*.py")
        return folder / found.name

    def _backend_settings(self) -> dict[str, str]:
        workspace = self._workspace
        settings = {
            "build-dir": str(workspace.build_folder()),
            "build.verbose": "false",
            "cmake.build-type": self._settings.build_type,
            "cmake.python-hints": "false",
            "cmake.toolchain-file": str(workspace.toolchain_file),
            "wheel.reproducible": "true",
        }
        if self._settings.targets:
            settings["build.targets"] = ";".join(self._settings.targets)
        if self._settings.components:
            settings["install.components"] = ";".join(self._settings.components)
        for name, value in self._wheel.settings.items():
            settings[name] = workspace.expand(value)
        return settings

    def _python_defines(self) -> dict[str, str]:
        device = self._workspace.prefix(CondaRole.PYTHON)
        hints = {
            "EXECUTABLE": self._workspace.python,
            "INCLUDE_DIR": device / f"include/python{self._wheel.python}",
            "LIBRARY": device / f"lib/libpython{self._wheel.python}.so",
            "SOABI": self._abi,
            # CMake 4.1 insists on an emulator for the interpreter, and this one needs none.
            "CROSSCOMPILING_EMULATOR": self._workspace.programs / "env",
        }
        # Under the older policy, FindPython leaves the suffix out instead of asking for it.
        defines = {"CMAKE_POLICY_DEFAULT_CMP0190": "NEW"}
        for module in ("Python", "Python3", "PYTHON"):
            defines |= {f"{module}_{name}": str(value) for name, value in hints.items()}
        return defines

    def _check_project(self) -> None:
        step = self._workspace.step
        place = place_of(self._wheel.python) or place_of(step.recipe.name)
        source = self._workspace.real(self._source)
        try:
            project = tomllib.loads((source / "pyproject.toml").read_text("utf-8-sig"))
            backend = project["build-system"]["build-backend"]
            requirements = [Requirement(text) for text in project["build-system"]["requires"]]
        except (OSError, ValueError, KeyError, TypeError) as cause:
            raise UsageError(
                f"{self._settings.source} has no pyproject.toml with a usable [build-system]",
                place=place,
                detail=str(cause).replace(str(source), self._settings.source),
                remedy="set `cmake.source` to the folder of the Python project",
            ) from cause
        if backend != "scikit_build_core.build":
            raise UsageError(
                f"the project is built by {backend}, and `wheel` takes only scikit-build-core",
                place=place,
            )
        present = {*_SUPPLIED, *(canonicalize_name(file.project) for file in step.pypi)}
        missing = []
        for requirement in requirements:
            marker = requirement.marker
            applies = marker is None or marker.evaluate({"python_version": self._wheel.python})
            if applies and canonicalize_name(requirement.name) not in present:
                missing.append(str(requirement))
        if missing:
            raise UsageError(
                f"the project needs {', '.join(missing)} to build",
                place=place,
                remedy=f"add `packages: {{pypi: {json.dumps(missing)}}}` to the recipe,"
                " with whatever those depend on",
            )
