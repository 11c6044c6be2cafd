"""Cross-building a scikit-build-core project as a wheel: a Python for this machine runs with the device's headers."""

import json
import shlex
import tomllib
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.core import files
from buildctl.core.errors import UsageError
from buildctl.recipe.model import Wheel
from buildctl.recipe.text import place_of

if TYPE_CHECKING:
    from buildctl.builders.workspace import Workspace

_SUPPLIED = ("scikit-build-core", "cmake", "ninja")
# These are pure Python. They run on the pinned interpreter, whose zlib then decides the wheel's bytes.
_TOOLS = ("scikit_build_core", "auditwheel", "elftools", "packaging", "pathspec")
_BACKEND = "import json, sys, scikit_build_core.build as b; b.build_wheel(sys.argv[1], json.loads(sys.argv[2]))"
# A wheel cannot bring a newer libstdc++ as a bundle does: Python may have loaded the device's own by then.
_OWN_LIBSTDCXX = ("-static-libstdc++", "-Wl,--exclude-libs=libstdc++.a")


def build(workspace: "Workspace", defines: Mapping[str, str]) -> None:
    """Leave the finished wheel in `wheels/` of the install folder."""
    from buildctl.builders import cmake

    recipe, arch = workspace.step.recipe, workspace.step.platform.arch
    assert recipe.wheel
    source, raw = Path(workspace.expand(recipe.cmake.source)), workspace.root / "tmp" / "wheel"
    _check_project(workspace, source)
    workspace.write_own_toolchain([*recipe.cmake.flags, *_OWN_LIBSTDCXX], recipe.cmake.accepts)
    (configuration,) = workspace.prefix("python").glob(
        f"lib/python{recipe.wheel.python}/_sysconfigdata__linux_*.py"
    )
    tools = _link_tools(workspace, configuration)
    soabi = f"cpython-{recipe.wheel.python.replace('.', '')}-{arch}-linux-gnu"
    given = (
        _python_defines(workspace, recipe.wheel, soabi)
        | dict(defines)
        | cmake.defines(workspace, recipe.cmake)
    )
    settings = {
        "build-dir": str(workspace.build_folder()).replace("{", "{{").replace("}", "}}"),
        "build.verbose": "false",
        "cmake.build-type": recipe.cmake.build_type,
        "cmake.python-hints": "false",
        "cmake.toolchain-file": str(workspace.toolchain_file),
        "wheel.reproducible": "true",
        **({"build.targets": ";".join(recipe.cmake.targets)} if recipe.cmake.targets else {}),
        **(
            {"install.components": ";".join(recipe.cmake.components)}
            if recipe.cmake.components
            else {}
        ),
        **{name: workspace.expand(value) for name, value in recipe.wheel.settings.items()},
    }
    environment = {
        "PYTHONPATH": str(tools),
        "CMAKE_ARGS": shlex.join(f"-D{name}={value}" for name, value in sorted(given.items())),
        "SETUPTOOLS_EXT_SUFFIX": f".{soabi}.so",
        "_PYTHON_HOST_PLATFORM": f"linux-{arch}",
        "_PYTHON_SYSCONFIGDATA_NAME": configuration.stem,
    }
    command = [str(workspace.python), "-P", "-c", _BACKEND, str(raw), json.dumps(settings)]
    output = workspace.run(command, title="building the wheel", cwd=source, env=environment)
    cmake.reject_unused(workspace, "", cmake.unused(output, recipe.cmake))
    (built,) = raw.glob("*.whl")
    _repair(workspace, built, tools)


def _repair(workspace: "Workspace", built: Path, tools: Path) -> None:
    """Bring in the libraries that the wheel needs, and give it a manylinux tag. The audit then holds it to that."""
    own = sorted(
        {path.parent for path in files.walk(workspace.build_folder()) if ".so" in path.name}
    )
    packages = [
        folder / "lib" for folder, name in workspace.prefixes.items() if name.startswith("conan/")
    ]
    search = ":".join(
        map(str, [*own, workspace.needs / "lib", *packages, *workspace.runtime_folders])
    )
    command = [
        str(workspace.python),
        "-P",
        "-m",
        "auditwheel",
        "repair",
        "--allow-pure-python-wheel",
        str(built),
    ]
    command += [f"--wheel-dir={workspace.installed / 'wheels'}", f"--ldpaths={search}"]
    command += [f"--exclude={library}" for library in workspace.step.recipe.device.libraries]
    workspace.run(command, title="auditwheel", env={"PYTHONPATH": str(tools)})


def _python_defines(workspace: "Workspace", wheel: Wheel, soabi: str) -> dict[str, str]:
    device = workspace.prefix("python")
    hints = {
        "EXECUTABLE": workspace.python,
        "INCLUDE_DIR": device / f"include/python{wheel.python}",
        "LIBRARY": device / f"lib/libpython{wheel.python}.so",
        "SOABI": soabi,
        # CMake 4.1 insists on an emulator for the interpreter, and this one needs none.
        "CROSSCOMPILING_EMULATOR": workspace.programs / "env",
    }
    modules = ("Python", "Python3", "PYTHON")
    # Under the older policy, FindPython does not ask the interpreter for the suffix, and leaves it out.
    policy = {"CMAKE_POLICY_DEFAULT_CMP0190": "NEW"}
    return policy | {
        f"{module}_{name}": str(value) for module in modules for name, value in hints.items()
    }


def _link_tools(workspace: "Workspace", configuration: Path) -> Path:
    folder = workspace.root / "wheel-tools"
    files.remove(folder)
    folder.mkdir()
    linked = [configuration]
    for name in _TOOLS:
        spec = find_spec(name)
        assert spec and spec.origin
        package = Path(spec.origin).parent
        linked += [package, *package.parent.glob(f"{name}-*.dist-info")]
    for path in linked:
        (folder / path.name).symlink_to(path)
    return folder


def _check_project(workspace: "Workspace", source: Path) -> None:
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    recipe = workspace.step.recipe
    assert recipe.wheel
    place = place_of(recipe.wheel.python) or place_of(recipe.name)
    try:
        system = tomllib.loads((source / "pyproject.toml").read_text("utf-8-sig"))["build-system"]
        backend, wanted = (
            system["build-backend"],
            [Requirement(text) for text in system["requires"]],
        )
    except (OSError, ValueError, KeyError, TypeError) as cause:
        raise UsageError(
            f"{recipe.cmake.source} has no pyproject.toml with a usable [build-system]",
            place=place,
            detail=str(cause).replace(str(source), recipe.cmake.source),
            remedy="set `cmake.source` to the folder of the Python project",
        ) from cause
    if backend != "scikit_build_core.build":
        raise UsageError(
            f"the project is built by {backend}, and `wheel` takes only scikit-build-core",
            place=place,
        )
    present = {*_SUPPLIED, *(canonicalize_name(file.project) for file in workspace.step.pypi)}
    applying = (
        each
        for each in wanted
        if not each.marker or each.marker.evaluate({"python_version": recipe.wheel.python})
    )
    if missing := [str(each) for each in applying if canonicalize_name(each.name) not in present]:
        raise UsageError(
            f"the project needs {', '.join(missing)} to build",
            place=place,
            remedy=f"add `packages: {{pypi: {json.dumps(missing)}}}` to the recipe, with whatever those depend on",
        )
