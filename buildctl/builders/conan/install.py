"""This module builds the conan packages that a step lacks, and tells its CMake where they are."""

import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from buildctl.builders import mounts, toolchain
from buildctl.builders.workspace import Workspace
from buildctl.bundle.manifest import Component
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError
from buildctl.inputs.conan import call
from buildctl.inputs.conan.cache import ConanCache
from buildctl.inputs.conan.call import ConanCall, Node
from buildctl.isolation import NO_ISOLATION
from buildctl.recipe import roles
from buildctl.recipe.model import Conan

_DAMAGED = re.compile(r"differs from its manifest|Pkg '.*' folder must exist")
_HERE = Path(__file__).parent


class ConanPackages(Record, frozen=True):
    """This is what conan adds to a build. Its paths are those that the build sees."""

    components: list[Component] = []
    folders: list[str] = []
    libraries: list[str] = []
    """These folders may hold shared libraries."""
    licenses: dict[str, str] = {}
    """Each package's folder of licence texts stands here under the package's name."""
    defines: dict[str, str] = {}
    """These make the project's CMake find the packages."""


def install(workspace: Workspace, conan: Conan) -> ConanPackages:
    """Build or find every package, and write the CMake files that lead to them."""
    output = workspace.root / "conan"
    project, *nodes = _run_conan(workspace, conan, output)
    generated = Path(project["generators_folder"])
    if generated != output:
        shutil.copytree(
            workspace.real(generated), workspace.real(output), symlinks=True, dirs_exist_ok=True
        )
    packages = [node for node in nodes if node["package_folder"]]
    linked = [node for node in packages if node["context"] == "host"]
    tools = [node for node in packages if project["dependencies"].get(node["id"], {}).get("build")]
    paths_file = output / "buildctl-paths.cmake"
    workspace.write(paths_file, _search_paths(workspace, output, linked, tools))
    return ConanPackages(
        components=[_component(node) for node in linked],
        folders=[node["package_folder"] for node in packages],
        libraries=_directories(workspace, linked, "libdirs"),
        licenses={node["name"]: f"{node['package_folder']}/licenses" for node in linked},
        defines={"CMAKE_PROJECT_TOP_LEVEL_INCLUDES": str(paths_file)},
    )


def _run_conan(workspace: Workspace, conan: Conan, output: Path) -> list[Node]:
    """Run `conan install`, and return its graph."""
    step = workspace.step
    home = workspace.root / "conan-home"
    workspace.write(home / "extensions/hooks/hook_buildctl.py", (_HERE / "hook.py").read_text())
    toolchain.write(workspace, home / "toolchain.cmake", {})
    conan_call = ConanCall(
        home=workspace.real(home),
        seen_home=home,
        cache=workspace.world.input(mounts.CONAN),
        conan=conan,
        platform=step.platform,
        conanfile=workspace.local(roles.CONANFILE) if conan.conanfile else None,
        build_type=call.build_type(step.recipe),
        lock=step.conan_lock,
    )
    conan_call.set_remotes(None)
    for_both = {
        "user.buildctl:inputs": f"'{_identity(workspace)}'",
        "tools.info.package_id:confs": ["user.buildctl:inputs"],
    }
    for_device: dict[str, object] = {
        "tools.cmake.cmaketoolchain:user_toolchain": [str(home / "toolchain.cmake")]
    }
    if step.platform.os == "android":
        for_device["tools.android:ndk_path"] = workspace.expand("$(sdks.ndk)")
    words = ["install", "--build=missing", "--envs-generation=false", f"--output-folder={output}"]
    words += ["--format=json", f"--out-file={home / 'graph.json'}"]
    words += [*call.pairs("--conf:all", for_both), *call.pairs("--conf:host", for_device)]
    _run_in_cache(workspace, conan_call, conan_call.arguments(*words))
    return conan_call.nodes(workspace.real(home / "graph.json").read_bytes())


def _run_in_cache(workspace: Workspace, conan_call: ConanCall, arguments: list[str]) -> None:
    cache = ConanCache(workspace.context, workspace.step)
    with cache.transaction():
        _keep_unsandboxed_packages_apart(workspace, conan_call, cache)
        try:
            _run(workspace, conan_call, arguments)
        except BuildctlError as failure:
            if _DAMAGED.search(failure.detail):
                workspace.context.store.discard(cache.folder)
                raise BuildctlError(
                    "a conan package in the store was changed after it was built,"
                    " so conan's cache has been emptied",
                    remedy="run again",
                ) from failure
            # With the recipes there already, conan has added only whole packages, so they stay.
            workspace.check_unchanged()
            cache.commit()
            raise
        workspace.check_unchanged()
        for build_folder in cache.folder.glob("p/b/*/b"):
            files.remove(build_folder)


def _keep_unsandboxed_packages_apart(
    workspace: Workspace, conan_call: ConanCall, cache: ConanCache
) -> None:
    """Make sure that a build in a sandbox gets no package that could see the whole machine.

    A package's id cannot tell them apart, since it is part of paths that end up in the bundle.
    """
    marker = cache.folder / "unsandboxed"
    if workspace.world.isolation == NO_ISOLATION:
        files.write(marker, b"")
    elif marker.exists():
        storage = f"--core-conf=core.cache:storage_path={conan_call.cache / 'p'}"
        _run(workspace, conan_call, ["remove", "*#*:*#*", "--confirm", storage])
        cache.checkpoint()
        marker.unlink()


def _run(workspace: Workspace, conan_call: ConanCall, arguments: list[str]) -> None:
    main = workspace.world.input(mounts.CODE) / "builders/conan/main.py"
    workspace.run(
        [sys.executable, "-P", str(main), *arguments],
        title=f"conan {arguments[0]}",
        cwd=conan_call.seen_home,
        env=conan_call.environment,
        writable=[mounts.CONAN],
    )


def _search_paths(workspace: Workspace, output: Path, linked: list[Node], tools: list[Node]) -> str:
    """Return what conan's own toolchain file would tell the project."""
    lists = {
        "CMAKE_FIND_ROOT_PATH": [node["package_folder"] for node in linked],
        "CMAKE_PREFIX_PATH": _directories(workspace, linked, "builddirs"),
        "CMAKE_MODULE_PATH": [output, *_directories(workspace, [*linked, *tools], "builddirs")],
        "CMAKE_INCLUDE_PATH": _directories(workspace, linked, "includedirs"),
        "CMAKE_LIBRARY_PATH": _directories(workspace, linked, "libdirs"),
        "CMAKE_PROGRAM_PATH": _directories(workspace, tools, "bindirs"),
    }
    text = "set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)\n"
    for name, paths in lists.items():
        text += "".join(f"list(APPEND {name} [==[{path}]==])\n" for path in paths)
    return text


def _identity(workspace: Workspace) -> str:
    """Return a digest of what a package's build sees beyond conan's settings, for its id."""
    step = workspace.step
    environment = [step.recipe.environment, step.private_environment]
    code = [digests.of_file(path) for path in (_HERE / "hook.py", _HERE / "main.py", call.__file__)]
    inputs = [step.versions, step.conda, step.pypi, step.tools, environment]
    return digests.of_data([workspace.toolchain_digest, code, inputs])


def _directories(workspace: Workspace, nodes: Iterable[Node], kind: str) -> list[str]:
    found = []
    for node in nodes:
        for part in node["cpp_info"].values():
            found += [Path(node["package_folder"], name) for name in part[kind] or []]
    return [str(path) for path in dict.fromkeys(found) if workspace.real(path).is_dir()]


def _component(node: Node) -> Component:
    declared = node["license"] or ""
    if not isinstance(declared, str):
        declared = " AND ".join(declared)
    return Component(
        name=node["name"],
        origin="conan",
        version=node["version"],
        license=declared,
        purl=f"pkg:conan/{node['name']}@{node['version']}?rrev={node['rrev']}",
    )
