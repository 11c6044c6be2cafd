"""What went into a bundle, and the licence texts that came with it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from buildctl.builders.workspace import Workspace
from buildctl.bundle.manifest import LICENSES, Component
from buildctl.engine.compiling import Built
from buildctl.recipe.model import Source
from buildctl.recipe.step import Step

_LICENSE = re.compile(
    r"(?i)(licen[cs]e|copying|notice|copyright|unlicense)([-._][\w-]+)?(\.(txt|md|rst))?"
)
_CODE = (
    ".c",
    ".cc",
    ".cpp",
    ".h",
    ".py",
    ".sh",
    ".cmake",
    ".in",
    ".js",
    ".json",
    ".yaml",
    ".yml",
    ".html",
)
_NOT_SHIPPED = ("test", "tests", "docs", "examples", "debian", ".github")


def gather(
    workspace: Workspace, built: Built, from_runtime: list[str], tree: Path
) -> list[Component]:
    """Fill the bundle's licenses/ folder, and return the step's own components."""
    step = workspace.step
    components = [
        part
        for name, source in step.recipe.sources.items()
        for part in _of_source(workspace, name, source)
    ]
    components += built.components
    components += [
        Component(name, "sdk", pin.version, pin.license, pin.digest)
        for name, pin in step.sdks.items()
    ]
    components += [
        Component(Path(name).name, "toolchain", license=step.platform.toolchain.runtime_license)
        for name in from_runtime
    ]
    components += _linked_from_toolchain(step)
    texts = {
        Path(name, path.relative_to(workspace.source(name))): path
        for name in step.recipe.sources
        for path in _license_files(workspace.source(name))
    }
    whole = {"": workspace.needs / LICENSES, **built.licenses}
    if from_runtime and "toolchain" in step.conda:
        whole["toolchain"] = workspace.prefix("toolchain") / "share/licenses"
    texts |= {
        Path(name, path.relative_to(top)): path
        for name, top in whole.items()
        for path in top.rglob("*")
        if path.is_file()
    }
    for name, path in texts.items():
        (tree / LICENSES / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, tree / LICENSES / name)
    components = sorted(components, key=lambda part: (part.origin, part.name))
    lines = [
        f"{part.name}: {part.license or 'no licence declared in the recipe'}\n"
        for part in components
    ]
    (tree / LICENSES).mkdir(exist_ok=True)
    (tree / LICENSES / "NOTICE.txt").write_text(
        "".join([f"{step.recipe.name} was built from:\n\n", *lines]), "utf-8"
    )
    return components


def _of_source(workspace: Workspace, name: str, source: Source) -> Iterator[Component]:
    local = workspace.step.local.get(f"sources.{name}")
    purl = ""
    if source.pypi:
        version = source.version and f"@{quote(source.version)}"
        purl = f"pkg:pypi/{quote(source.pypi)}{version}?file_name={quote(source.file)}"
    elif source.git:
        purl = f"pkg:generic/{quote(name)}@{source.commit}?vcs_url={quote(f'git+{source.git}', safe='')}"
    elif source.url:
        purl = f"pkg:generic/{quote(name)}?download_url={quote(source.url, safe='')}"
    recipe = workspace.step.recipe
    declared = source.license or (recipe.license if len(recipe.sources) == 1 else "")
    yield Component(
        name,
        "source",
        source.version or source.tag,
        declared,
        local.digest if local else source.sha256,
        purl,
    )
    yield from (
        Component(inner, "contained", license=terms) for inner, terms in source.contains.items()
    )


def _linked_from_toolchain(step: Step) -> Iterator[Component]:
    """Start-up code, libgcc and the inline parts of the C++ library are in every program."""
    for package in step.conda.get("toolchain", []):
        name, version, _ = package.file.partition("/")[2].rsplit("-", 2)
        if name.startswith(("libgcc-devel", "libstdcxx-devel", "sysroot")):
            yield Component(
                name,
                "toolchain",
                version,
                package.license,
                package.sha256,
                f"pkg:conda/{name}@{version}",
            )


def _license_files(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in _NOT_SHIPPED]
        all_count = Path(folder).name.lower() == "licenses"
        for name in names:
            is_text = all_count or (_LICENSE.fullmatch(name) and not name.endswith(_CODE))
            if is_text and name.isprintable() and not (path := Path(folder, name)).is_symlink():
                yield path
