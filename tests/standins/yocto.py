"""A Yocto SDK's layout and script, round Debian's clang and a copy of a real glibc sysroot."""

import shutil

from tests import support
from tests.standins import ndk

SYSROOT = "sysroots/cortexa72-poky-linux"
BIN = "sysroots/x86_64-pokysdk-linux/usr/bin/aarch64-poky-linux"


def make(folder):
    """Make an SDK for a Cortex-A72 board."""
    ndk.require()
    toolchain = support.toolchain()
    glibc, sysroot = toolchain / "aarch64-conda-linux-gnu/sysroot", folder / SYSROOT
    shutil.copytree(glibc / "usr/include", sysroot / "usr/include")
    (sysroot / "usr/lib").mkdir()
    gcc = next(toolchain.glob("lib/gcc/aarch64-conda-linux-gnu/*/libgcc.a")).parent
    parts = [
        *glibc.glob("usr/lib64/*crt[1in].o"),
        glibc / "usr/lib64/libc_nonshared.a",
        glibc / "lib64/libc.so.6",
    ]
    for file in [
        *parts,
        glibc / "lib64/ld-linux-aarch64.so.1",
        *gcc.glob("crt*.o"),
        *gcc.glob("libgcc*.a"),
    ]:
        shutil.copy(file, sysroot / "usr/lib")
    for header in ndk.LLVM.parent.glob("lib/clang/*/include/*std[ad]*.h"):
        shutil.copy(header, sysroot / "usr/include")
    linking = f"-B{ndk.LLVM} -fuse-ld=lld -static-libgcc"
    driver = f'--target=aarch64-linux-gnu -nobuiltininc -Qunused-arguments {linking} "$@"'
    libc = "GROUP(libc.so.6 libc_nonshared.a AS_NEEDED(ld-linux-aarch64.so.1))"
    flags = "-mcpu=cortex-a72+crc --sysroot=$SDKTARGETSYSROOT"
    return support.write(
        folder,
        {
            f"{SYSROOT}/usr/lib/libc.so": libc,
            f"{SYSROOT}/usr/include/board.h": '#define BOARD "rev A"\n',
            f"{BIN}/aarch64-poky-linux-gcc": f"#!/bin/sh\nexec {ndk.LLVM}/clang {driver}\n",
            f"{BIN}/aarch64-poky-linux-g++": f"#!/bin/sh\nexec {ndk.LLVM}/clang++ {driver}\n",
            "environment-setup-cortexa72-poky-linux": f"""
                export SDKTARGETSYSROOT={sysroot}
                export PATH={folder / BIN}:$PATH
                export CC="aarch64-poky-linux-gcc  {flags}"
                export CXX="aarch64-poky-linux-g++  {flags}"
                export CFLAGS=" -O2 -pipe -g"
                export LDFLAGS="-Wl,-O1 -Wl,--hash-style=gnu -Wl,--as-needed"
            """,
        },
    )
