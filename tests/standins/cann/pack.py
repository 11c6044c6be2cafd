"""Write a launcher for each kernel in the sources, and a section that stands for their code."""

import os
import re
import struct
import sys
from pathlib import Path

ASCEND_MACHINE = 0x1029

# As on openEuler, this is the only place where CANN's compiler looks for the C++ headers.
folders = [Path(folder) for folder in os.environ["CPLUS_INCLUDE_PATH"].split(":")]
for header in ("cstdint", "bits/c++config.h"):
    if not any((folder / header).is_file() for folder in folders):
        sys.exit(f"fatal error: '{header}' file not found")

soc, target, *sources = sys.argv[1:]
text = "".join(Path(source).read_text() for source in sources)
kernels = re.findall(r"__global__ __aicore__ void (\w+)\(", text)

elf_start = b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + struct.pack("<HH", 2, ASCEND_MACHINE)
image = elf_start.ljust(64, b"\0")
section = struct.pack("<5I", 1, 1, 0, len(image), len(image)) + image

lines = [
    "#include <cstdint>",
    'extern "C" {',
    "void dump();",
    f'__attribute__((section(".ascend.kernel.{soc}.{target}")))',
    f"std::uint8_t code[] = {{{','.join(map(str, section))}}};",
]
declarations = []
for name in kernels:
    lines.append(f"void {name}() {{ dump(); }}")
    lines.append(f"void aclrtlaunch_{name}() {{ dump(); }}")
    declarations.append(f"void aclrtlaunch_{name}(void);\n")
Path("host_stub.cpp").write_text("\n".join([*lines, "}"]))
Path("aclrtlaunch.h").write_text("".join(declarations))
