"""Writes a launcher for each kernel that the sources name, and a section with a bare ELF header for their code."""

import re
import struct
import sys
from pathlib import Path

# As CANN's compiler does.
Path("/usr/include/stdio.h").read_text()

soc, target, *sources = sys.argv[1:]
text = "".join(Path(source).read_text() for source in sources)
kernels = re.findall(r"__global__ __aicore__ void (\w+)\(", text)
image = (b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + struct.pack("<HH", 2, 0x1029)).ljust(64, b"\0")
section = struct.pack("<5I", 1, 1, 0, len(image), len(image)) + image
lines = [
    "void dump(void);",
    f'__attribute__((section(".ascend.kernel.{soc}.{target}"))) char code[] = {{{",".join(map(str, section))}}};',
    *(
        f"void {prefix}{name}(void) {{ dump(); }}"
        for name in kernels
        for prefix in ("", "aclrtlaunch_")
    ),
]
Path("host_stub.c").write_text("\n".join(lines))
Path("aclrtlaunch.h").write_text("".join(f"void aclrtlaunch_{name}(void);\n" for name in kernels))
