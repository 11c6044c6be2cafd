"""Building the conan packages that a step lacks, and telling its CMake where they are."""

import json
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.builders.conan_cache import Cache
from buildctl.builders.conan_call import Call, Node, build_type, pairs
from buildctl.bundle.manifest import Component
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError
from buildctl.inputs import trees

if TYPE_CHECKING:
    from buildctl.builders.workspace import Workspace

_PATHS = "buildctl-paths.cmake"
_RECORD = "buildctl-packages.json"
_DAMAGED = re.compile(r"differs from its manifest|Pkg '.*' folder must exist")
_HOOK = Path(__file__).with_name("conan_hook.py")


@dataclass(frozen=True)
class Installed:
    components: list[Component]
    libraries: list[Path]
    """Folders that may hold shared libraries."""
    licenses: dict[str, Path]
    """Each package's folder of licence texts."""
    defines: dict[str, str]
    """For the project's configure."""


def is_installed(workspace: "Workspace") -> bool:
    """Whether a kept work folder still has the very packages that it was configured with."""
    record = workspace.root / "conan" / _RECORD
    return record.exists() and all(
        _digest(workspace, node) == node["digest"] for node in _packages(record)
    )


def install(workspace: "Workspace") -> Installed:
    output = workspace.root / "conan"
    if not is_installed(workspace):
        files.remove(output)
        _build(workspace, output)
    packages = _packages(output / _RECORD)
    for node in packages:
        workspace.visible.append(_folder(node))
        workspace.map_prefix(_folder(node), f"conan/{node['name']}")
    linked = [node for node in packages if node["context"] == "host"]
    return Installed(
        components=[_component(node) for node in linked],
        libraries=_directories(linked, "libdirs"),
        licenses={
            node["name"]: path for node in linked if (path := _folder(node) / "licenses").is_dir()
        },
        defines={"CMAKE_PROJECT_TOP_LEVEL_INCLUDES": str(output / _PATHS)},
    )


def _build(workspace: "Workspace", output: Path) -> None:
    step, home = workspace.step, workspace.root / "conan-home"
    cache = Cache(workspace.context, step)
    conan = step.recipe.conan
    assert conan
    files.remove(home)
    files.write(home / "extensions" / "hooks" / "hook_buildctl.py", _HOOK.read_bytes())
    conanfile = workspace.local("conan.conanfile") if conan.conanfile else None
    call = Call(
        home,
        cache.folder,
        conan,
        step.platform,
        conanfile,
        build_type(step.recipe),
        step.conan_lock,
    )
    both = {
        "user.buildctl:inputs": f"'{_identity(workspace)}'",
        "tools.info.package_id:confs": ["user.buildctl:inputs"],
    }
    target: dict[str, object] = {
        "tools.cmake.cmaketoolchain:user_toolchain": [str(workspace.write_toolchain(home))]
    }
    if step.platform.os == "android":
        target["tools.android:ndk_path"] = workspace.expand("$(sdks.ndk)")
    command = call.command(
        *("install", "--build=missing", "--envs-generation=false", f"--output-folder={output}"),
        *("--format=json", f"--out-file={home / 'graph.json'}"),
        *pairs("--conf:all", both),
        *pairs("--conf:host", target),
    )
    call.set_remotes(None if step.conan_lock else workspace.local("conan.index"))
    _run(workspace, cache, call, command)
    project, *nodes = call.nodes((home / "graph.json").read_bytes())
    if (generated := Path(project["generators_folder"])) != output:
        shutil.copytree(generated, output, dirs_exist_ok=True)
    packages = [
        node | {"digest": _digest(workspace, node)} for node in nodes if node["package_folder"]
    ]
    tools = [node for node in packages if project["dependencies"].get(node["id"], {}).get("build")]
    _write_paths(output, [node for node in packages if node["context"] == "host"], tools)
    files.write(output / _RECORD, json.dumps(packages).encode())


def _write_paths(output: Path, linked: list[Node], tools: list[Node]) -> None:
    """What conan's own toolchain file would tell the project, had it not one of buildctl's."""
    lists = {
        "CMAKE_FIND_ROOT_PATH": list(map(_folder, linked)),
        "CMAKE_PREFIX_PATH": _directories(linked, "builddirs"),
        "CMAKE_MODULE_PATH": [output, *_directories([*linked, *tools], "builddirs")],
        "CMAKE_INCLUDE_PATH": _directories(linked, "includedirs"),
        "CMAKE_LIBRARY_PATH": _directories(linked, "libdirs"),
        "CMAKE_PROGRAM_PATH": _directories(tools, "bindirs"),
    }
    lines = [
        f"list(APPEND {name} [==[{path}]==])\n" for name, paths in lists.items() for path in paths
    ]
    files.write(
        output / _PATHS, "".join([*lines, "set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)\n"]).encode()
    )


def _run(workspace: "Workspace", cache: Cache, call: Call, command: list[str]) -> None:
    from buildctl.builders.programs import demanded

    def is_sound() -> bool:
        # A package whose checks could not run, for want of qemu or a native compiler, may have come out otherwise.
        workspace.check_unchanged()
        return not demanded(workspace)

    with cache.transaction():
        try:
            workspace.run(
                command,
                title="conan install",
                cwd=call.home,
                env=call.environment,
                writable=[cache.folder],
            )
        except BuildctlError as failure:
            if _DAMAGED.search(failure.detail):
                workspace.context.store.discard(cache.folder)
                raise BuildctlError(
                    "a conan package in the store was changed after it was built, so conan's cache has been emptied",
                    remedy="run again",
                ) from failure
            # With the recipes there already, conan only adds whole packages, and those need not be built again.
            if call.lock and is_sound():
                cache.commit()
            raise
        if not is_sound():
            raise BuildctlError(f"conan's packages need {', '.join(demanded(workspace))}")
        for build in cache.folder.glob("p/b/*/b"):
            files.remove(build)


def _identity(workspace: "Workspace") -> str:
    """All that a package's build can see beyond conan's settings. It goes into the package's id."""
    step = workspace.step
    seen = [step.versions, step.conda, step.pypi, step.tools, step.recipe.environment]
    seen.append(step.private_environment)
    rules = [digests.of_file(path) for path in (_HOOK, _HOOK.with_name("conan_call.py"))]
    return digests.of_data([workspace.toolchain_digest, rules, *seen])


def _packages(record: Path) -> list[Node]:
    return list(json.loads(record.read_bytes()))


def _digest(workspace: "Workspace", node: Node) -> str:
    return trees.scan(workspace.context, _folder(node)).digest if _folder(node).is_dir() else ""


def _folder(node: Node) -> Path:
    return Path(node["package_folder"])


def _directories(nodes: Iterable[Node], kind: str) -> list[Path]:
    found = (
        _folder(node) / name
        for node in nodes
        for part in node["cpp_info"].values()
        for name in part[kind] or []
    )
    return [path for path in dict.fromkeys(found) if path.is_dir()]


def _component(node: Node) -> Component:
    declared = node["license"] or ""
    return Component(
        name=node["name"],
        origin="conan",
        version=node["version"],
        license=declared if isinstance(declared, str) else " AND ".join(declared),
        purl=f"pkg:conan/{node['name']}@{node['version']}?rrev={node['rrev']}",
    )
