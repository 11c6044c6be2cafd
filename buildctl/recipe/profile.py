"""What a recipe says about profiling with its bundle."""

from typing import Annotated, Literal

from buildctl.core.documents import Record
from buildctl.recipe.fields import doc


class Profile(Record, frozen=True):
    kind: Annotated[Literal["etdump", "tvm-rpc"], doc("How the runtime gives its timings.")]
    run: Annotated[
        list[str],
        doc("A program in the bundle, and its arguments; profiling.md lists their look-ups."),
    ]
