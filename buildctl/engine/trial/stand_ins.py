"""CMake stops at the first thing that is missing. With an empty stand-in, it shows the next."""

from msgspec import Struct

from buildctl.builders.workspace import Workspace

_SCRIPT = """\
foreach(name IN LISTS BUILDCTL_STAND_INS)
  string(TOLOWER "${name}" lower)
  string(TOUPPER "${name}" upper)
  set(start "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${lower}-config")
  file(WRITE "${start}.cmake" "set(${upper}_FOUND TRUE)")
  file(WRITE "${start}-version.cmake"
    "set(PACKAGE_VERSION_COMPATIBLE TRUE)\\nset(PACKAGE_VERSION_EXACT TRUE)")
endforeach()
"""


class StandIns(Struct, frozen=True):
    """These packages count as found, and these of FetchContent's names count as fetched."""

    packages: tuple[str, ...] = ()
    contents: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.packages or self.contents)

    def place(self, workspace: Workspace) -> dict[str, str]:
        """Write the stand-ins into a workspace, and return the defines that put them to use."""
        defines = {}
        folder = workspace.root / "stand-ins"
        if self.packages:
            workspace.write(folder / "packages.cmake", _SCRIPT)
            defines["CMAKE_PROJECT_TOP_LEVEL_INCLUDES"] = str(folder / "packages.cmake")
            defines["BUILDCTL_STAND_INS"] = ";".join(self.packages)
        for name in self.contents:
            workspace.real(folder / "empty").mkdir(parents=True, exist_ok=True)
            defines[f"FETCHCONTENT_SOURCE_DIR_{name.upper()}"] = str(folder / "empty")
        return defines
