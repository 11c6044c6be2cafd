# Built for real for Linux, from Debian's tarballs of these versions: see docs/recipes.md.
schema: 1
name: xnnpack
version: 2024.11.08
description: XNNPACK's static libraries and headers, with a program that checks its results
license: Apache-2.0 AND BSD-2-Clause AND BSD-3-Clause AND MIT
platforms: [linux-aarch64, linux-x86_64, android-aarch64]
compiler: clang

options:
  kleidiai: {default: false, help: "Use Arm's KleidiAI kernels for 4-bit weights."}

sources:
  xnnpack:
    git: https://github.com/google/XNNPACK.git
    commit: 4ea82e595b36106653175dcb04b2aa532660d0d8
    patches: [convert-bfloat16.patch, keep-kernel-lists.patch]
    version: $(version)
    license: BSD-3-Clause
  cpuinfo:
    git: https://github.com/pytorch/cpuinfo.git
    commit: 39ea79a3c132f4e678695c579ea9353d2bd29968
    license: BSD-2-Clause
  pthreadpool:
    git: https://github.com/Maratyszcza/pthreadpool.git
    commit: 560c60d342a76076f0557a3946924c6478470044
    license: BSD-2-Clause
  fxdiv:
    git: https://github.com/Maratyszcza/FXdiv.git
    commit: b408327ac2a15ec3e43352421954f5b1967701d1
    license: MIT
  project: {path: project, license: Apache-2.0}

cmake:
  source: $(sources.project)
  batch: [src/*.c, $(sources.cpuinfo)/src/*.c]
  defines:
    XNNPACK_SOURCE_DIR: $(sources.xnnpack)
    CPUINFO_SOURCE_DIR: $(sources.cpuinfo)
    PTHREADPOOL_SOURCE_DIR: $(sources.pthreadpool)
    FXDIV_SOURCE_DIR: $(sources.fxdiv)
    CMAKE_POSITION_INDEPENDENT_CODE: ON
    XNNPACK_BUILD_ALL_MICROKERNELS: OFF
    XNNPACK_BUILD_BENCHMARKS: OFF
    XNNPACK_BUILD_TESTS: OFF
    XNNPACK_ENABLE_KLEIDIAI: $(options.kleidiai)

checks:
  files: [include/xnnpack.h, include/pthreadpool.h, lib/libcpuinfo.a, lib/libpthreadpool.a]
  symbols:
    lib/libXNNPACK.a: [xnn_initialize, xnn_create_runtime_v4]
  max-size: 30MB

tests:
  numbers: {run: [bin/xnnpack-check], stdout-contains: all results are right}

when:
  - match: {arch: aarch64}
    cmake:
      accepts:
        - -march=armv8.2-a+dotprod+fp16
        - -march=armv8.2-a+i8mm+fp16
        - -march=armv8.2-a+sve+sve2
    checks:
      symbols:
        lib/libmicrokernels-prod.a: [xnn_*__neondot, xnn_*__neoni8mm, xnn_*__neonfp16arith]
  - match: {arch: aarch64, options.kleidiai: true}
    sources:
      kleidiai:
        git: https://github.com/ARM-software/kleidiai.git
        tag: v1.8.0
        version: 1.8.0
        license: Apache-2.0
    cmake:
      defines: {KLEIDIAI_SOURCE_DIR: $(sources.kleidiai)}
    checks:
      symbols:
        lib/libkleidiai.a: [kai_run_matmul_*_dotprod, kai_run_matmul_*_i8mm]
  - match: {arch: x86_64, options.kleidiai: true}
    unsupported: KleidiAI has kernels only for Arm
