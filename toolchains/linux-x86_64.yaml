schema: 1
name: linux-x86_64
description: x86-64 Linux from 2018 on (Debian 10, Ubuntu 20.04, RHEL 8), any CPU
os: linux
arch: x86_64
cpu: qemu64
flags: [-march=x86-64]
glibc: 2.28
# What gcc 8 shipped, the compiler of the systems that have this glibc.
glibcxx: 3.4.25
cxxabi: 1.3.11
libgcc: 7.0.0
libraries:
  - ld-linux-x86-64.so.2
  - libanl.so.1
  - libc.so.6
  - libdl.so.2
  - libgcc_s.so.1
  - libm.so.6
  - libmvec.so.1
  - libpthread.so.0
  - libresolv.so.2
  - librt.so.1
  - libstdc++.so.6
  - libutil.so.1
toolchain:
  file: linux-x86_64.cmake
  conda: [gxx_impl_linux-64 14.3.*, sysroot_linux-64 2.28.*]
  defines:
    CONDA_TOOLCHAIN: $(toolchain)
  runtime: [$(toolchain)/lib/gcc/x86_64-conda-linux-gnu/14.3.0, $(toolchain)/lib]
  runtime-license: GPL-3.0-only WITH GCC-exception-3.1
  conan: {compiler: gcc, compiler.version: 14, compiler.libcxx: libstdc++11, compiler.cppstd: gnu17}
  clang:
    conda: [clang-23 23.1.*]
    conan: {compiler: clang, compiler.version: 23}
