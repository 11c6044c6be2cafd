"""What the name of an event says: its operator, its kernel, and whether that is KleidiAI's."""

import re

RUN = "Method::execute"
DELEGATE_CALL = "DELEGATE_CALL"

LAYERS = (
    "Batch Matrix Multiply",
    "Convolution",
    "Deconvolution",
    "Dynamic Fully Connected",
    "Fully Connected",
)
"""These are XNNPACK's operators that multiply matrices, which are the ones that KleidiAI serves."""

# As in "Fully Connected (NC, QD8, F32, QC8W) GEMM #1": an operator, its kernel, and a number.
_XNNPACK = re.compile(r"(?P<operator>[^(]*) \((?P<types>[^)]*)\)(?P<method>[^#]*) #\d+")
# As in "aten_relu_default_3:OpId_27": a node of the exported graph, and QNN's number for it.
_QNN = re.compile(r"(?P<node>(?P<operator>.*?)(_\d+)*)[: ]OpId_\d+")
# XNNPACK does not name KleidiAI, but uses these packed input types only for its kernels.
_PACKED_TYPE = re.compile(r"[( ](QP8|PF32|PF16|PQS8)[,)]")


def operator(name: str) -> str:
    """Return the type of the operator, which is the same whichever kernel runs it."""
    match = _XNNPACK.fullmatch(name) or _QNN.fullmatch(name)
    if match:
        return match["operator"]
    return name.removeprefix("native_call_")


def kernel(name: str) -> str:
    """Return the kernel that XNNPACK chose, or empty text for another backend's operator."""
    match = _XNNPACK.fullmatch(name)
    if not match:
        return ""
    return match["types"] + match["method"]


def qnn_node(name: str) -> str:
    """Return the graph node behind one of QNN's operators, or empty text for any other event."""
    match = _QNN.fullmatch(name)
    return match["node"] if match else ""


def is_kleidiai(name: str) -> bool:
    """Return whether one of XNNPACK's operators ran on KleidiAI."""
    return bool(_PACKED_TYPE.search(name))


def is_layer(name: str) -> bool:
    """Return whether the event is one of XNNPACK's matrix multiplications."""
    return operator(name) in LAYERS
