"""This module lists what went into a bundle, and collects the licence texts that came with it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from buildctl.builders.workspace import Workspace
from buildctl.bundle import purls
from buildctl.bundle.manifest import Component
from buildctl.core import digests, files
from buildctl.core.errors import UsageError
from buildctl.engine.work_folder import Compiled
from buildctl.inputs import downloads
from buildctl.recipe.layout import LICENSES
from buildctl.recipe.model import Contained, Source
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
    if CondaRole.TOOLCHAIN in step.conda:
        folders["toolchain"] = workspace.prefix(CondaRole.TOOLCHAIN) / "share/licenses"
    texts = {}
    for name, folder in folders.items():
        for file in files.names(workspace.real(folder)):
            texts[Path(name, file)] = workspace.real(folder / file)
    for name, source in step.recipe.sources.items():
        folder = workspace.real(workspace.source(name))
        for file in _license_files(name, source, folder):
            for destination in _places_of_text(name, source, file):
                texts[destination] = folder / file
    for destination, path in texts.items():
        origin = workspace.world.follow(path)
        if origin and origin.is_file():
            (tree / LICENSES / destination).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(origin, tree / LICENSES / destination)
    for download in compiled.downloads:
        _add_texts_of_download(workspace, download, tree / LICENSES)

    components = [*_components(step, from_runtime), *conan.components]
    components += map(_download_component, compiled.downloads)
    components.sort(key=lambda component: (component.origin, component.name))
    notice = f"{step.recipe.name} was built from:\n\n"
    for component in components:
        notice += f"{component.name}: {component.license or 'no licence declared in the recipe'}\n"
    files.write(tree / LICENSES / "NOTICE.txt", notice.encode())
    return components


def _add_texts_of_download(workspace: Workspace, download: Download, licenses: Path) -> None:
    from buildctl.inputs.project_downloads import contents

    texts = contents.read(workspace.context, workspace.step.recipe, download, _is_license)
    if texts is None:
        workspace.warnings.append(
            f"no licence text was taken from {download.title}, which only CMake can unpack:"
            " add any that it has under `bundle`"
        )
        return
    # Many archives have the same name, such as v1.0.tar.gz.
    name = f"{_download_component(download).name}-{digests.of_data(download.title)[:8]}"
    for path, text in texts.items():
        files.write(licenses / "downloads" / name / path, text)


def _is_license(path: str) -> bool:
    is_shipped = set(Path(path).parent.parts).isdisjoint(_NOT_SHIPPED)
    return is_shipped and path.isprintable() and bool(_LICENSE_FILE.fullmatch(path))


def _places_of_text(name: str, source: Source, file: str) -> list[Path]:
    """Return where a licence text of a source goes, within the bundle's licenses/ folder."""
    if source.license_of:
        return [Path(project, Path(file).name) for project in source.license_of]
    return [Path(name, file)]


def _components(step: Step, from_runtime: list[str]) -> Iterator[Component]:
    recipe = step.recipe
    software = {name: each for name, each in recipe.sources.items() if not each.license_of}
    for name, source in software.items():
        declared = source.license
        if not declared and len(software) == 1:
            declared = recipe.license
        local = step.local_source(name)
        digest = local.digest if local else source.sha256
        purl = purls.of_source(name, source)
        version = source.version or source.tag or purls.version_in(purl)
        yield Component(name, "source", version, declared, digest, purl)
        for inner, project in source.contains.items():
            yield _contained_component(inner, project)
    for name, pin in step.sdks.items():
        yield Component(name, "sdk", pin.version, pin.license, pin.digest)
    for name in from_runtime:
        terms = step.platform.toolchain.runtime_license
        yield Component(Path(name).name, "toolchain", license=terms)
    # Start-up code, libgcc and the inline parts of the C++ library are in every program.
    for package in step.conda.get(CondaRole.TOOLCHAIN, []):
        name, version, _ = package.file.partition("/")[2].rsplit("-", 2)
        if name.startswith(_IN_EVERY_PROGRAM):
            purl = purls.make("conda", name, version)
            yield Component(name, "toolchain", version, package.license, package.sha256, purl)


def _contained_component(name: str, project: str | Contained) -> Component:
    if isinstance(project, str):
        return Component(name, "contained", license=project)
    purl = project.purl and purls.with_version(project.purl, project.version)
    version = project.version or purls.version_in(purl)
    return Component(name, "contained", version, project.license, purl=purl)


def _download_component(download: Download) -> Component:
    name = downloads.file_name(download.url).removesuffix(".git")
    source = Source(url=download.url, sha256=download.sha256)
    if download.commit:
        source = Source(git=download.url, commit=download.commit)
    purl = purls.of_source(name, source)
    version = download.revision or purls.version_in(purl)
    return Component(name, "source", version, sha256=download.sha256, purl=purl)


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
    if source.license_of and not source.license_files:
        found = files.walk(folder)
    elif not source.license_files:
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
