schema: 1
name: yocto-aarch64
extends: linux-aarch64
description: A 64-bit Arm board, built for with its own Yocto or OpenEmbedded SDK
# The SDK has the board's flags, and its sysroot is the board's own, so what links there has
# no symbol that is too new.
cpu: max
flags: []
glibc: ""
glibcxx: ""
cxxabi: ""
libgcc: ""
toolchain:
  file: yocto/yocto.cmake
  sdks: {yocto: "*"}
  defines:
    YOCTO_SDK: $(sdks.yocto)
    CMAKE_SYSTEM_PROCESSOR: $(arch)
  runtime: [$(sdks.yocto)/sysroots/*-linux/usr/lib, $(sdks.yocto)/sysroots/*-linux/usr/lib64]
