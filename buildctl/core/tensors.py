"""Tensors in files, raw or in NumPy's .npy format. Reading them needs no NumPy."""

import ast
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.core.errors import UsageError

_NPY_MAGIC = b"\x93NUMPY"
_MAX_HEADER = 10_000
_CHUNK = 1 << 20

# Each type has NumPy's code and struct's. NumPy writes bfloat16 as two plain bytes.
_CODES = {
    "bool": ("b1", "?"),
    "int8": ("i1", "b"),
    "int16": ("i2", "h"),
    "int32": ("i4", "i"),
    "int64": ("i8", "q"),
    "uint8": ("u1", "B"),
    "uint16": ("u2", "H"),
    "uint32": ("u4", "I"),
    "uint64": ("u8", "Q"),
    "float16": ("f2", "e"),
    "bfloat16": ("V2", "H"),
    "float32": ("f4", "f"),
    "float64": ("f8", "d"),
    # A complex number is read as its two parts.
    "complex64": ("c8", "f"),
    "complex128": ("c16", "d"),
}
_DTYPES = {numpy_code: dtype for dtype, (numpy_code, _) in _CODES.items()}


@dataclass(frozen=True)
class Tensor:
    """Little-endian values in row-major order. A raw file does not give their shape."""

    dtype: str
    shape: tuple[int, ...] | None
    data: bytes

    @property
    def size(self) -> int:
        """The number of elements."""
        return len(self.data) // element_size(self.dtype)

    def values(self) -> Iterator[float]:
        """Yield the elements as numbers."""
        code = _CODES[self.dtype][1]
        for start in range(0, len(self.data), _CHUNK):
            chunk = self.data[start : start + _CHUNK]
            count = len(chunk) // struct.calcsize(f"<{code}")
            numbers = struct.unpack_from(f"<{count}{code}", chunk)
            if self.dtype == "bfloat16":
                # A bfloat16 is the upper half of a float32.
                widened = struct.pack(f"<{count}I", *(number << 16 for number in numbers))
                numbers = struct.unpack(f"<{count}f", widened)
            yield from numbers


def element_size(dtype: str) -> int:
    """Return the bytes that one element of the type takes."""
    return int(_CODES[dtype][0][1:])


def describe(dtype: str, shape: Sequence[int]) -> str:
    """Return text such as `float32[8, 128]`."""
    return f"{dtype}{list(shape)}"


def read(path: Path, dtype: str = "uint8") -> Tensor:
    """Read a .npy file, or else a raw file whose elements have the type `dtype`."""
    content = path.read_bytes()
    if not content.startswith(_NPY_MAGIC):
        return Tensor(dtype, None, content)
    try:
        return _parse_npy(content, path)
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError) as cause:
        raise UsageError(
            f"{path} is a damaged .npy file", remedy="write it again with numpy.save"
        ) from cause


def _parse_npy(content: bytes, path: Path) -> Tensor:
    major_version = content[len(_NPY_MAGIC)]
    header_start = 10 if major_version == 1 else 12
    header_length = int.from_bytes(content[8:header_start], "little")
    data_start = header_start + min(header_length, _MAX_HEADER)
    header = ast.literal_eval(content[header_start:data_start].decode())

    code = str(header["descr"])
    if code[0] not in "<|" or code[1:] not in _DTYPES:
        raise UsageError(
            f"{path} has the type {code}, which is no little-endian number",
            remedy="convert it with astype before saving it",
        )
    if header["fortran_order"]:
        raise UsageError(
            f"{path} is in Fortran order", remedy="save it with numpy.ascontiguousarray"
        )
    dtype = _DTYPES[code[1:]]
    shape = tuple(int(size) for size in header["shape"])
    data = content[data_start:]
    if len(data) != math.prod(shape) * element_size(dtype):
        raise ValueError("the data does not have the size that the header gives")
    return Tensor(dtype, shape, data)
