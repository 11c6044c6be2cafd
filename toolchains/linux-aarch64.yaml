schema: 1
name: linux-aarch64
description: 64-bit Arm Linux from 2018 on (Debian 10, Ubuntu 20.04, RHEL 8), any Armv8 CPU
os: linux
arch: aarch64
cpu: cortex-a53
flags: [-march=armv8-a]
glibc: 2.28
# What gcc 8 shipped, the compiler of the systems that have this glibc.
glibcxx: 3.4.25
cxxabi: 1.3.11
libgcc: 7.0.0
# RHEL 8 has pages of 64 KB on Arm. Linkers align for them unless they are told otherwise.
page-size: 65536
libraries:
  - ld-linux-aarch64.so.1
  - libanl.so.1
  - libc.so.6
  - libdl.so.2
  - libgcc_s.so.1
  - libm.so.6
  - libpthread.so.0
  - libresolv.so.2
  - librt.so.1
  - libstdc++.so.6
  - libutil.so.1
toolchain:
  file: linux-aarch64.cmake
  conda: [gxx_impl_linux-aarch64 14.3.*, sysroot_linux-aarch64 2.28.*]
  defines:
    CONDA_TOOLCHAIN: $(toolchain)
  runtime: [$(toolchain)/lib/gcc/aarch64-conda-linux-gnu/14.3.0]
  runtime-license: GPL-3.0-only WITH GCC-exception-3.1
  conan: {compiler: gcc, compiler.version: 14, compiler.libcxx: libstdc++11, compiler.cppstd: gnu17}
  clang:
    conda: [clang-23 23.1.*]
    conan: {compiler: clang, compiler.version: 23}
