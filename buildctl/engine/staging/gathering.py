"""This module copies the files that a recipe asks for, or that its build installed."""

import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from glob import escape, glob, has_magic
from pathlib import Path

from buildctl.audit.findings import listing
from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.engine.staging import copying
from buildctl.engine.work_folder import Compiled
from buildctl.recipe import constraints, lookups
from buildctl.recipe.layout import PREFIX
from buildctl.recipe.text import place_of

_SPECIAL_MODES = stat.S_ISUID | stat.S_ISGID


@dataclass(frozen=True)
class Origin:
    """This says where a file in the bundle came from."""

    path: Path
    """This is its real path on this machine."""
    place: str = ""
    """This is the line of the recipe that asked for it, if one did."""


def check_sdk_files(workspace: Workspace) -> None:
    """Look for what the bundle takes from an SDK, which can be done before any compiling."""
    for name, sdk in workspace.sdks.items():
        for origin in workspace.step.recipe.bundle.values():
            inner = origin.removeprefix(f"$(sdks.{name})/")
            if inner != origin and not glob(inner, root_dir=sdk.path, recursive=True):  # noqa: PTH207
                raise MissingError(
                    f"the SDK {name} {sdk.pin.version} has no {inner}",
                    place=place_of(origin),
                    remedy="get a version of it that has that file",
                )


def gather(
    workspace: Workspace, compiled: Compiled, bundled_files: Mapping[str, Path], tree: Path
) -> dict[str, Origin]:
    """Copy the bundle's files into a new folder, and return each one's origin by its path there."""
    step = workspace.step
    gatherer = _Gatherer(workspace, bundled_files)
    if compiled.install_failure and step.bundles_installed_files:
        brief, detail, remedy = compiled.install_failure
        raise BuildctlError(brief, detail=detail, remedy=remedy)
    if step.recipe.bundle:
        for destination, origin in sorted(step.recipe.bundle.items()):
            gatherer.add_entry(destination, origin)
    else:
        gatherer.add_installed(compiled.stray_files)
    if step.bundles_installed_files:
        gatherer.warn_of_losses(compiled.stray_files)
    gatherer.copy_into(tree)
    return gatherer.origins


class _Gatherer:
    """This chooses the files of a bundle, and then copies them."""

    def __init__(self, workspace: Workspace, bundled_files: Mapping[str, Path]) -> None:
        self.workspace = workspace
        self.origins: dict[str, Origin] = {}
        self._bundled_files = bundled_files
        self._destdir = workspace.real(workspace.destdir)

    def add_installed(self, stray_files: list[str]) -> None:
        """Choose everything that was installed. A file outside the prefix keeps its own path."""
        recipe = self.workspace.step.recipe
        self._require_inside(self._destdir, "the installation", "")
        for installed in files.names(self._destdir):
            name = f"/{installed}".removeprefix(f"{PREFIX}/").lstrip("/")
            if name in self.origins:
                raise BuildctlError(
                    f"the project installs both /{name} and {PREFIX}/{name},"
                    f" and a bundle has only one {name}",
                    place=place_of(recipe.name),
                    remedy="give each its place under `bundle`,"
                    f" as in `{{./: $(install), system/{name}: $(destdir)/{name}}}`",
                )
            self.origins[name] = Origin(self._destdir / installed)
        if self.origins:
            return
        raise BuildctlError(
            f"{recipe.name} installs nothing into its prefix, so its bundle would be empty",
            place=place_of(recipe.name),
            detail=f"it installs only {listing(stray_files)}" if stray_files else "",
            remedy="add install() rules with relative destinations,"
            " or list the files under `bundle`, as in `bin/app: $(build)/app`",
        )

    def add_entry(self, destination: str, origin: str) -> None:
        """Choose the files of one entry under `bundle`."""
        place = place_of(origin)
        into = self.workspace.expand(destination)
        is_folder = into.endswith("/") or into == "."
        matches = self._matches(origin)
        if len(matches) > 1 and not is_folder:
            raise UsageError(
                f"{origin} is several files", place=place, remedy=f"end `{destination}` with /"
            )
        for path in matches:
            # A folder that a glob finds keeps its name; one named outright gives its content.
            keeps_name = is_folder and (has_magic(origin) or not path.is_dir())
            base = Path(into, path.name) if keeps_name else Path(into)
            if not path.is_dir():
                self._require_inside(path.parent, origin, place)
                self.origins[str(base)] = Origin(path, place)
                continue
            self._require_inside(path, origin, place)
            for name in files.names(path):
                self.origins[os.path.normpath(f"{base}/{name}")] = Origin(path / name, place)

    def warn_of_losses(self, stray_files: list[str]) -> None:
        """Tell of whatever was installed and will not be in the bundle as it was."""
        chosen = {origin.path for origin in self.origins.values()}
        outside_prefix = [path for path in stray_files if self.workspace.real(path) not in chosen]
        empty_folders = []
        with_own_modes = []
        for folder, subfolders, names in os.walk(self._destdir):
            installed_as = f"/{Path(folder).relative_to(self._destdir)}"
            if not (subfolders or names):
                empty_folders.append(installed_as.removeprefix(f"{PREFIX}/"))
            for name in names:
                path = Path(folder, name)
                mode = path.lstat().st_mode
                if path in chosen and (mode & _SPECIAL_MODES or not mode & stat.S_IROTH):
                    with_own_modes.append(f"{name} ({stat.S_IMODE(mode):04o})")
                elif path not in chosen and not Path(installed_as).is_relative_to(PREFIX):
                    outside_prefix.append(f"$(destdir){Path(installed_as, name)}")
        losses = {
            "these were installed outside the prefix, and are left out: {};"
            " name any that you want under `bundle`": outside_prefix,
            "a bundle holds no empty folders, so these are left out: {};"
            " install a file into any that must be there": empty_folders,
            "files in a bundle have the mode 0644 or 0755, so these lose theirs: {};"
            " set it on the device": with_own_modes,
        }
        for message, names in losses.items():
            if names:
                self.workspace.warnings.append(message.format(listing(sorted(names), 10)))

    def copy_into(self, tree: Path) -> None:
        """Copy the chosen files. A link stays a link if what it points at is chosen too."""
        folders = self._make_folders(tree)
        for name, origin in self.origins.items():
            if not name.isprintable():
                raise BuildctlError(
                    f"a bundle cannot hold a file named {name!r}",
                    place=origin.place,
                    remedy="rename it",
                )
            if "/" not in name:
                constraints.check_destination(name, origin.place)
            target = _link_target(name, origin.path)
            if target != name and (target in self.origins or target in folders):
                (tree / name).symlink_to(os.path.relpath(target, Path(name).parent))
            else:
                copying.copy(self.workspace, self._file_behind(name, origin), tree / name, name)

    def _make_folders(self, tree: Path) -> Collection[str]:
        """Make the folders that the files need, and return their paths in the bundle."""
        places = {name.rpartition("/")[0]: origin.place for name, origin in self.origins.items()}
        folders = {str(path) for folder in places for path in (Path(folder), *Path(folder).parents)}
        clashes = sorted(folders & self.origins.keys())
        if clashes:
            raise UsageError(
                f"{clashes[0]} would be both a file and a folder in the bundle",
                place=self.origins[clashes[0]].place,
            )
        tree.mkdir(exist_ok=True)
        for folder, place in places.items():
            constraints.check_destination(f"./{folder}/", place)
            (tree / folder).mkdir(parents=True, exist_ok=True)
        return folders

    def _file_behind(self, name: str, origin: Origin) -> Path:
        path = self._follow(origin.path) if origin.path.is_symlink() else origin.path
        if path is None or not path.is_file():
            raise BuildctlError(
                f"{name} would be a link to {os.path.realpath(origin.path)},"
                " which is not a file of the build",
                place=origin.place,
                remedy="bundle what it points at, or leave it out",
            )
        return path

    def _matches(self, origin: str) -> list[Path]:
        workspace = self.workspace
        folders = {name: workspace.real(value) for name, value in workspace.paths.items()}
        folders |= self._bundled_files
        pattern = lookups.finish(
            origin, {name: escape(str(path)) for name, path in folders.items()}
        )
        matches = sorted(map(Path, glob(pattern, recursive=True)))  # noqa: PTH207
        if matches:
            return matches
        remedy = "check the path, and that `cmake.targets` builds it"
        for lookup in ("install", "build"):
            names = files.names(folders[lookup])
            similar = [name for name in names if Path(name).match(str(Path(origin).name))]
            if similar:
                remedy = f"did you mean $({lookup})/{similar[0]}?"
        raise BuildctlError(f"the build made no {origin}", place=place_of(origin), remedy=remedy)

    def _require_inside(self, folder: Path, what: str, place: str) -> None:
        if self._follow(folder) is None:
            raise BuildctlError(
                f"{what} leads out of the build, to {folder.resolve()}", place=place
            )

    def _follow(self, path: Path) -> Path | None:
        resolved = path.resolve()
        for copy in self._bundled_files.values():
            if resolved.is_relative_to(copy) or resolved == copy.parent:
                return resolved
        return self.workspace.world.follow(path)


def _link_target(name: str, origin: Path) -> str:
    """Return where a link would point within the bundle. Any other file points at itself."""
    if not origin.is_symlink():
        return name
    target = origin.readlink()
    if target.is_relative_to(PREFIX):
        return os.path.relpath(target, PREFIX)
    return os.path.normpath(Path(name).parent / target).lstrip("/")
