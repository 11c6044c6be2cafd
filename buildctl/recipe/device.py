"""These records hold what a recipe says about the device, and about testing there."""

from typing import Annotated, Literal

from buildctl.core.documents import Record
from buildctl.recipe.fields import Name, Variable, doc

Dtype = Literal[
    "bytes", "float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8"
]


class Device(Record, frozen=True):
    """A recipe's `device` section says what the bundle needs of the device that runs it."""

    soc: Annotated[str, doc("The chip that the bundle is for, usually `$(options.soc)`.")] = ""
    api: Annotated[int, doc("The Android API level needed, if above the platform's.")] = 0
    glibc: Annotated[str, doc("The glibc version needed, if above the platform's.")] = ""
    libraries: Annotated[
        list[str], doc("Libraries that the device has beyond the platform's; never bundled.")
    ] = []
    symbols: Annotated[
        list[str], doc("Globs of symbols that the program which loads its libraries defines.")
    ] = []
    environment: Annotated[
        dict[Variable, str], doc("Variables for its programs; `$(bundle)` is its folder.")
    ] = {}


class Output(Record, frozen=True):
    """An output is a file that a test must write, with the rule that its content must meet."""

    equals: Annotated[
        str, doc("The file with the right content: a path in the bundle, or a `given` name.")
    ]
    dtype: Annotated[Dtype, doc("The type of its raw, little-endian values.")] = "bytes"
    atol: Annotated[float, doc("A value may be off by `atol + rtol * abs(expected)`.")] = 0.0
    rtol: Annotated[float, doc("See `atol`.")] = 0.0
    min_cosine: Annotated[float | None, doc("The least cosine similarity.")] = None
    min_snr: Annotated[float | None, doc("The least signal-to-noise ratio, in dB.")] = None


class Test(Record, frozen=True):
    """A test runs one of the bundle's programs, and says what must come of that."""

    run: Annotated[
        list[str],
        doc("A program in the bundle, and its arguments; `$(bundle)` is the bundle's folder."),
    ]
    status: Annotated[int, doc("The exit status that it must have.")] = 0
    stdout_contains: Annotated[list[str], doc("Text that it must print.")] = []
    stderr_contains: Annotated[list[str], doc("Text that it must print to standard error.")] = []
    outputs: Annotated[
        dict[str, Output], doc("Files that it must write in its folder, which starts empty.")
    ] = {}
    timeout: Annotated[float, doc("The seconds after which it is stopped, and fails.")] = 300.0
    hardware: Annotated[bool, doc("It needs a real device, and is skipped under qemu.")] = False
    given: Annotated[
        list[Name], doc("Files that `--given NAME=PATH` puts in its folder; skipped without them.")
    ] = []
