"""This record holds what a recipe declares about its finished bundle."""

from typing import Annotated

from buildctl.core.documents import Record
from buildctl.recipe.fields import doc


class Checks(Record, frozen=True):
    """A recipe's `checks` section says what the audit must find in the bundle.

    Where a file is given as a glob, any of the files that match may meet each demand.
    """

    files: Annotated[list[str], doc("Paths or globs in the bundle that must match a file.")] = []
    symbols: Annotated[
        dict[str, list[str]], doc("For a file, the symbols (or globs) that it must define.")
    ] = {}
    loads: Annotated[
        dict[str, list[str]], doc("For a file, the libraries that it must load at start.")
    ] = {}
    strings: Annotated[
        dict[str, list[str]], doc("For a file, text that it must hold, even when stripped.")
    ] = {}
    max_size: Annotated[str, doc("The most that the unpacked files may take, such as `40MB`.")] = ""
    kernels: Annotated[
        list[str], doc("AscendC kernels that must be there, built for `device.soc`.")
    ] = []
    firmware: Annotated[
        list[str], doc("Files, folders or globs with code for another processor; not audited.")
    ] = []
