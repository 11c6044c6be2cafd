"""What a recipe says about profiling with its bundle."""

from typing import Annotated, Literal

from buildctl.core.documents import Record
from buildctl.recipe.fields import doc


class KleidiRule(Record, frozen=True):
    """A kind of layer that KleidiAI has a kernel for, and what that kernel needs."""

    layers: Annotated[list[str], doc("Globs of the names that such layers have without KleidiAI.")]
    reason: Annotated[str, doc("Why such a layer misses KleidiAI, and what would change that.")]
    feature: Annotated[str, doc("The CPU feature that the kernel needs, such as `sme2`.")] = ""
    otherwise: Annotated[str, doc("The reason on a CPU that has `feature`.")] = ""


class Profile(Record, frozen=True):
    """How `buildctl profile` runs a model with the bundle, and how it reads the result."""

    kind: Annotated[Literal["etdump", "tvm-rpc"], doc("How the runtime gives its timings.")]
    run: Annotated[
        list[str],
        doc("A program in the bundle, and its arguments; profiling.md lists their look-ups."),
    ] = []
    backends: Annotated[
        list[str], doc("The runner's ExecuTorch backends. A model that needs another is refused.")
    ] = []
    emulated_backends: Annotated[
        list[str], doc("The backends that emulate their hardware, so that times are not real.")
    ] = []
    kleidiai: Annotated[
        list[KleidiRule], doc("The layers that could run on KleidiAI. The first match counts.")
    ] = []
