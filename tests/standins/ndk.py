"""An NDK's layout round Debian's clang and lld. It links true Android files, with an empty libc."""

import shutil
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile

from tests import support

LLVM = Path("/usr/lib/llvm-19/bin")
REVISIONS = {
    25: "25.2.9519653",
    26: "26.3.11579264",
    27: "27.2.12479018",
    28: "28.2.13676358",
    29: "29.0.14206865",
    30: "30.0.16248370",
}
PREBUILT = "toolchains/llvm/prebuilt/linux-x86_64"
INCLUDE = f"{PREBUILT}/sysroot/usr/include"
LIBRARIES = f"{PREBUILT}/sysroot/usr/lib/aarch64-linux-android"
APIS = (26, 28, 30)

_SYSTEM = {
    "libc.so": "puts printf malloc free memcpy memset strcmp __stack_chk_fail __cxa_atexit",
    "libdl.so": "dlopen dlsym",
    "liblog.so": "__android_log_write __android_log_vprint",
    "libm.so": "sqrt",
}
_HEADERS = {
    "stdio.h": """
        int puts(const char *);
        int printf(const char *, ...);
        #define STDIO_GREETING "hello"
    """,
    "string.h": "int strcmp(const char *, const char *);",
    "pthread.h": """
        typedef long pthread_t;
        #define NULL 0
        #define pthread_create(...) 0
        #define pthread_detach(...) 0
        #define pthread_cancel(...) 0
        #define pthread_join(...) 0
        #define pthread_atfork(...) 0
        #define pthread_exit(...) 0
    """,
    "sys/system_properties.h": """
        #define PROP_VALUE_MAX 92
        int __system_property_get(const char *, char *);
    """,
    "android/api-level.h": "",
    "android/log.h": """
        enum {
          ANDROID_LOG_DEBUG = 3, ANDROID_LOG_INFO, ANDROID_LOG_WARN, ANDROID_LOG_ERROR,
          ANDROID_LOG_FATAL
        };
        int __android_log_write(int, const char *, const char *);
        int __android_log_vprint(int, const char *, const char *, __builtin_va_list);
    """,
}
_NOTE = """
    .section .note.android.ident,"a",%note
    .balign 4
    .long 8, 132, 1
    .asciz "Android"
    .long API
    .asciz "r{release}"
    .zero 124
    .section .note.GNU-stack,"",%progbits
    .data
    .globl __dso_handle
    .hidden __dso_handle
    __dso_handle: .quad 0
    #ifdef PROGRAM
    .text
    .globl _start
    _start: b main
    #endif
"""


def require():
    """Skip the test unless Debian's LLVM is installed."""
    support.require(
        (LLVM / "clang").exists() and (LLVM / "ld.lld").exists(), "needs clang-19 and lld-19"
    )
    support.require((LLVM / "llvm-ar").exists(), "needs llvm-19")


def clang(*arguments, source, language="c"):
    """Compile a text with no standard library."""
    command = [
        LLVM / "clang",
        f"-B{LLVM}",
        "-fuse-ld=lld",
        "-Qunused-arguments",
        "-w",
        "-fno-builtin",
        "-nostdlib",
    ]
    subprocess.run(
        [*command, "-x", language, "-", "-x", "none", *arguments], input=source.encode(), check=True
    )


def library(path, source, *arguments, target="aarch64-linux-android26", pages=16384, language="c"):
    """Link a shared library from a text, and give its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    linking = f"-Wl,-soname,{path.name},-z,max-page-size={pages}"
    clang(
        f"--target={target}",
        "-shared",
        "-fPIC",
        linking,
        "-o",
        path,
        *arguments,
        source=source,
        language=language,
    )
    return path


def functions(names):
    """Give C code that defines empty functions of these names."""
    return "".join(f"void {name}(void) {{}}\n" for name in names.split())


def make(folder, release=28):
    """Make an NDK.

    As with the real ones, only r28 and later link for 16 KB pages unasked, and r26's libc++ is for
    4 KB pages.
    """
    require()
    _write_tools_and_headers(folder, release)
    _write_libraries(folder, release)
    return folder


def _write_tools_and_headers(folder, release):
    pages = 16384 if release >= 28 else 4096
    linking = f"-B{LLVM} -fuse-ld=lld -rtlib=libgcc -unwindlib=none -Wl,-z,max-page-size={pages}"
    flags = f'-resource-dir "${{0%/bin/*}}/lib/clang" -Qunused-arguments {linking}'
    toolchain_file = Path(__file__).parent / "android.toolchain.cmake"
    files = {
        "source.properties": f"Pkg.Desc = Android NDK\nPkg.Revision = {REVISIONS[release]}\n",
        "build/cmake/android.toolchain.cmake": toolchain_file.read_text(),
        f"{LIBRARIES}/libgcc.a": "!<arch>\n",
    }
    for name, text in _HEADERS.items():
        files[f"{INCLUDE}/{name}"] = _c_header(text)
    for name in ("clang", "clang++"):
        files[f"{PREBUILT}/bin/{name}"] = f'#!/bin/sh\nexec {LLVM / name} {flags} "$@"\n'
    for name in ("llvm-ar", "llvm-ranlib", "llvm-strip"):
        files[f"{PREBUILT}/bin/{name}"] = f'#!/bin/sh\nexec {LLVM / name} "$@"\n'
    support.write(folder, files)


def _write_libraries(folder, release):
    libraries = folder / LIBRARIES
    cxx = functions("_Znwm _ZdlPv _ZdlPvm __gxx_personality_v0")
    library(libraries / "libc++_shared.so", cxx, pages=16384 if release >= 27 else 4096)
    clang("--target=aarch64-linux-android26", "-c", "-fPIC", "-o", libraries / "c++.o", source=cxx)
    subprocess.run(
        [LLVM / "llvm-ar", "rcD", libraries / "libc++.a", libraries / "c++.o"], check=True
    )
    first = libraries / str(APIS[0])
    for name, symbols in _SYSTEM.items():
        library(first / name, functions(symbols))
    clang("--target=aarch64-linux-android26", "-c", "-o", libraries / "crtend_so.o", source="")
    (libraries / "crtend_android.o").symlink_to("crtend_so.o")
    for api in APIS:
        level = support.write(libraries / str(api), {"libc++.so": "INPUT(-lc++_shared)\n"})
        if level != first:
            for name in _SYSTEM:
                shutil.copyfile(first / name, level / name)
        for name, kind in (("crtbegin_dynamic.o", "-DPROGRAM"), ("crtbegin_so.o", "-DLIBRARY")):
            arguments = (
                "--target=aarch64-linux-android26",
                "-c",
                kind,
                f"-DAPI={api}",
                "-o",
                level / name,
            )
            clang(*arguments, source=_NOTE.format(release=release), language="assembler-with-cpp")


def furnish(folder):
    """Add the headers and symbols' names of glibc and libstdc++, so that real projects link."""
    toolchain = support.toolchain()
    glibc = toolchain / "aarch64-conda-linux-gnu/sysroot"
    gcc = next(toolchain.glob("lib/gcc/aarch64-conda-linux-gnu/*/libgcc.a")).parent
    for origin, place in [
        (glibc / "usr/include", INCLUDE),
        (gcc / "include/c++", f"{INCLUDE}/c++/v1"),
        (gcc / "include/c++/aarch64-conda-linux-gnu", f"{INCLUDE}/c++/v1"),
        (next(LLVM.parent.glob("lib/clang/*/include")), f"{PREBUILT}/lib/clang/include"),
    ]:
        shutil.copytree(origin, folder / place, dirs_exist_ok=True)
    # bionic declares more than glibc does.
    features = folder / INCLUDE / "features.h"
    more = (
        "#undef _DEFAULT_SOURCE\n#define _DEFAULT_SOURCE 1\n#define pthread_gettid_np(thread) 0\n"
    )
    features.write_text(more + features.read_text())
    shutil.copy(gcc / "libgcc.a", folder / LIBRARIES)
    system = [
        glibc / "lib64" / name
        for name in ("libc.so.6", "libpthread.so.0", "librt.so.1", "libdl.so.2")
    ]
    bionic = ["__system_property_get", "atexit", "pthread_atfork"]
    for name, originals, more in [
        ("26/libc.so", [*system, glibc / "lib64/ld-linux-aarch64.so.1"], bionic),
        ("26/libm.so", [glibc / "lib64/libm.so.6"], []),
        ("libc++_shared.so", [gcc / "libstdc++.so.6", gcc / "libgcc_s.so.1"], []),
    ]:
        symbols = sorted({*more, *(symbol for path in originals for symbol in _exports(path))})
        text = "".join(f".globl {symbol}\n{symbol}: ret\n" for symbol in symbols)
        library(folder / LIBRARIES / name, text, language="assembler")
    return folder


def _exports(path):
    with path.open("rb") as file:
        for symbol in ELFFile(file).get_section_by_name(".dynsym").iter_symbols():
            is_defined = isinstance(symbol["st_shndx"], int)
            if not (symbol.name and is_defined):
                continue
            if symbol["st_info"]["type"] == "STT_TLS":
                # Before API level 29, thread-local variables are emulated.
                yield f"__emutls_v.{symbol.name}"
            else:
                yield symbol.name


def _c_header(text):
    opening = '#ifdef __cplusplus\nextern "C" {\n#endif'
    closing = "#ifdef __cplusplus\n}\n#endif"
    return f"#pragma once\n{opening}\n{text}\n{closing}\n"
