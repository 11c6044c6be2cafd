"""The layouts of the QNN, CLML and CANN SDKs, with true ELF files that do nothing."""

import os
from pathlib import Path

from tests import support
from tests.standins import ndk

OWN_KERNEL = (
    '#include "kernel_operator.h"\nextern "C" __global__ __aicore__ void add_custom(int *) {}\n'
)


def qnn(folder, version="2.51.0", hexagons=(73, 75)):
    """Make a QNN SDK with the libraries for these versions of Hexagon."""
    ndk.require()
    support.write(
        folder,
        {
            "sdk.yaml": f"product: QAIRT\nversion: {version}\nbuild_id: 260929000000\n",
            "include/QNN/QnnInterface.h": '#define QNN_GREETING ""\n',
        },
    )
    source = f'const char release[] = "AISW_VERSION: {version}";'
    android = folder / "lib/aarch64-android"
    for name in ("Htp", "HtpPrepare", "System", "Gpu"):
        ndk.library(android / f"libQnn{name}.so", source)
    remote_calls = ndk.library(folder / "libcdsprpc.so", "")
    for number in hexagons:
        ndk.library(android / f"libQnnHtpV{number}Stub.so", source, remote_calls)
        skel = folder / f"lib/hexagon-v{number}/unsigned/libQnnHtpV{number}Skel.so"
        ndk.library(skel, source, target="hexagon-unknown-linux-musl", pages=4096)
    remote_calls.unlink()
    return folder


def clml(folder, major=4):
    """Make a CLML SDK."""
    ndk.require()
    header = f"""
        #define CL_QCOM_ML_OPS_H_MAJOR_VERSION {major}
        #define CL_QCOM_ML_OPS_H_MINOR_VERSION 1
        extern "C" int clQueryMLInterfaceVersionsQCOM();
    """
    for name in ("libOpenCL.so", "libOpenCL_system.so"):
        ndk.library(folder / "lib64" / name, ndk.functions("clQueryMLInterfaceVersionsQCOM"))
    return support.write(folder, {"CL/cl_qcom_ml_ops.h": header})


def cann(folder, version="8.2.RC1"):
    """Make a folder for the version and, as CANN does, `latest` with links into it; give that."""
    ndk.require()
    arch = os.uname().machine
    install_info = f"package_name=Ascend-cann-toolkit\nversion={version}\n"
    files = {
        f"{arch}-linux/ascend_toolkit_install.info": install_info,
        "compiler/tikcpp/tikcfw/kernel_operator.h": "#define __global__\n#define __aicore__\n",
        "tools/tikicpulib/lib/cmake/tikicpulib-config.cmake": """
            get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../../../.." ABSOLUTE)
            set(target tikicpulib::Ascend910B1)
            add_library(${target} INTERFACE IMPORTED)
            target_include_directories(${target} INTERFACE "${root}/compiler/tikcpp/tikcfw")
            target_link_libraries(${target} INTERFACE "${root}/lib64/libtikicpulib_npuchk.so")
        """,
    }
    for file in (Path(__file__).parent / "cann").glob("*.*"):
        files[f"compiler/tikcpp/ascendc_kernel_cmake/{file.name}"] = file.read_text()
    real = support.write(folder / version, files)
    for name in ("libascend_dump.so", "libtikicpulib_npuchk.so"):
        ndk.library(real / "lib64" / name, ndk.functions("dump"), target=f"{arch}-linux-gnu")
    (folder / "latest").mkdir()
    for part in real.iterdir():
        (folder / "latest" / part.name).symlink_to(f"../{version}/{part.name}")
    return folder / "latest"
