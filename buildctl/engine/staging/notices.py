"""This module lists what went into a bundle, and collects the licence texts that came with it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from buildctl.builders.workspace import Workspace
from buildctl.bundle.manifest import Component
from buildctl.core import files
from buildctl.core.errors import UsageError
from buildctl.engine.work_folder import Compiled
from buildctl.inputs import downloads
from buildctl.recipe.layout import LICENSES
from buildctl.recipe.model import Source
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import Download, Step
from buildctl.recipe.text import place_of

# Only these names are taken unasked. A wider pattern would take license.key or licenses/keygen.c.
_KIND = r"(?:apache|[al]?gpl|boost|bsd|bsl|cc0|ijg|isc|lesser|lib|llvm|mit|mpl|zlib)"
_KIND += r"(?:[-_.v]?(?:\d+|clause|only|or|later))*"
_SUFFIX = r"(?:\.(?:txt|md|rst))?"
_LICENSE_FILE = re.compile(
    rf"(?:.*/)?(?:(?:licen[cs]e|copying|notice|copyright|unlicense)(?:[-._]{_KIND})?"
    rf"|licenses/{_KIND}){_SUFFIX}",
    re.IGNORECASE,
)
_NOT_SHIPPED = ("test", "tests", "docs", "examples", "debian", ".github")
_IN_EVERY_PROGRAM = ("libgcc-devel", "libstdcxx-devel", "sysroot")


def gather(
    workspace: Workspace, compiled: Compiled, from_runtime: list[str], tree: Path
) -> list[Component]:
    """Fill the bundle's licenses/ folder, and return the step's own components."""
    step = workspace.step
    conan = compiled.conan
    folders = {
        "": workspace.needs / LICENSES,
        **{name: Path(path) for name, path in conan.licenses.items()},
    }
    if from_runtime and CondaRole.TOOLCHAIN in step.conda:
        folders["toolchain"] = workspace.prefix(CondaRole.TOOLCHAIN) / "share/licenses"
    texts = {}
    for name, folder in folders.items():
        for file in files.names(workspace.real(folder)):
            texts[Path(name, file)] = workspace.real(folder / file)
    for name, source in step.recipe.sources.items():
        folder = workspace.real(workspace.source(name))
        for file in _license_files(name, source, folder):
            texts[Path(name, file)] = folder / file
    for destination, path in texts.items():
        origin = workspace.world.follow(path)
        if origin and origin.is_file():
            (tree / LICENSES / destination).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(origin, tree / LICENSES / destination)

    components = [*_components(step, from_runtime), *conan.components]
    components += map(_download_component, compiled.downloads)
    components.sort(key=lambda component: (component.origin, component.name))
    notice = f"{step.recipe.name} was built from:\n\n"
    for component in components:
        notice += f"{component.name}: {component.license or 'no licence declared in the recipe'}\n"
    files.write(tree / LICENSES / "NOTICE.txt", notice.encode())
    return components


def _components(step: Step, from_runtime: list[str]) -> Iterator[Component]:
    recipe = step.recipe
    for name, source in recipe.sources.items():
        declared = source.license
        if not declared and len(recipe.sources) == 1:
            declared = recipe.license
        local = step.local_source(name)
        digest = local.digest if local else source.sha256
        version = source.version or source.tag
        yield Component(name, "source", version, declared, digest, _package_url(name, source))
        for inner, terms in source.contains.items():
            yield Component(inner, "contained", license=terms)
    for name, pin in step.sdks.items():
        yield Component(name, "sdk", pin.version, pin.license, pin.digest)
    for name in from_runtime:
        terms = step.platform.toolchain.runtime_license
        yield Component(Path(name).name, "toolchain", license=terms)
    # Start-up code, libgcc and the inline parts of the C++ library are in every program.
    for package in step.conda.get(CondaRole.TOOLCHAIN, []):
        name, version, _ = package.file.partition("/")[2].rsplit("-", 2)
        if name.startswith(_IN_EVERY_PROGRAM):
            url = f"pkg:conda/{name}@{version}"
            yield Component(name, "toolchain", version, package.license, package.sha256, url)


def _download_component(download: Download) -> Component:
    name = downloads.file_name(download.url).removesuffix(".git")
    source = Source(url=download.url)
    if download.commit:
        source = Source(git=download.url, commit=download.commit)
    url = _package_url(name, source)
    return Component(name, "source", download.revision, sha256=download.sha256, purl=url)


def _package_url(name: str, source: Source) -> str:
    if source.pypi:
        version = source.version and f"@{quote(source.version)}"
        return f"pkg:pypi/{quote(source.pypi)}{version}?file_name={quote(source.file)}"
    if source.git:
        repository = quote(f"git+{source.git}", safe="")
        return f"pkg:generic/{quote(name)}@{source.commit}?vcs_url={repository}"
    if source.url:
        return f"pkg:generic/{quote(name)}?download_url={quote(source.url, safe='')}"
    return ""


def _license_files(name: str, source: Source, folder: Path) -> list[str]:
    """Return the files that the source names or else those with the usual names, but no links."""
    found: list[Path] = []
    for pattern in source.license_files:
        matches = [path for path in folder.glob(str(pattern)) if path.is_file()]
        if not matches:
            raise UsageError(
                f"the source `{name}` has no licence file {pattern}",
                place=place_of(pattern),
                remedy="give a path or a glob from the source's top folder",
            )
        found += matches
    if not source.license_files:
        found = list(_usually_named(folder))
    real = folder.resolve()
    names = [str(path.relative_to(folder)) for path in found]
    return [name for name in names if name.isprintable() and (real / name).resolve() == real / name]


def _usually_named(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _NOT_SHIPPED]
        parent = folder.rpartition("/")[2]
        for name in names:
            if _LICENSE_FILE.fullmatch(f"{parent}/{name}"):
                yield Path(folder, name)
