# Never built with the real CANN, only with a stand-in: see docs/ascendc.md.
# The variables and CANN's paths were checked against vllm-ascend 0.9.1's CMakeLists.txt and
# setup.py (CANN 8.2.RC1), and the SoCs against CANN's host_config.cmake.
schema: 1
name: ascendc-kernels
version: 0.9.1
description: vllm-ascend's AscendC kernels, or your own, as a library that needs no torch
license: Apache-2.0
platforms: [linux-x86_64, linux-aarch64]

options:
  soc:
    help: The NPU's chip; `npu-smi info` prints it without the leading `Ascend`.
    values: [Ascend910B1, Ascend910B2, Ascend910B2C, Ascend910B3, Ascend910B4, Ascend910B4-1,
             Ascend910_9362, Ascend910_9372, Ascend910_9381, Ascend910_9382, Ascend910_9391,
             Ascend910_9392, Ascend910A, Ascend910B, Ascend910PremiumA, Ascend910ProA,
             Ascend910ProB, Ascend310P1, Ascend310P3, Ascend310B1, Ascend310B2, Ascend310B3,
             Ascend310B4]
  mode:
    help: Whether the kernels run on the NPU, on CANN's simulator, or on the CPU for debugging.
    values: [npu, sim, cpu]
    default: npu
  kernel:
    help: A kernel that the library must have. Name one of yours with `--source kernels=FOLDER`.
    default: AdvanceStepFlashAttnKernel

sources:
  # 0.9.1 is the one stable release with the multi-step kernel.
  kernels:
    pypi: vllm-ascend
    file: vllm_ascend-0.9.1.tar.gz
    sha256: 32e44dc91558ea652f546b3afb06527cc72561e766a5eb6c4d6006f759bd4474
    version: $(version)
    license: Apache-2.0
  project: {path: project, license: Apache-2.0}

sdks:
  cann: ">=8.2.RC1"
  # CANN's compiler brings no C or C++ library of its own.
  system-headers: "*"

environment:
  ASCEND_HOME_PATH: $(sdks.cann)
  # On openEuler, CANN's compiler finds the C++ headers in no other way. The project makes these
  # links, since the folders' names differ from machine to machine.
  CPLUS_INCLUDE_PATH: $(build)/c++-headers:$(build)/c++-config

cmake:
  source: $(sources.project)
  # CANN's rules do not work with Ninja.
  generator: make
  defines:
    ASCEND_CANN_PACKAGE_PATH: $(sdks.cann)
    ASCEND_PYTHON_EXECUTABLE: {value: $(python), optional: true}  # unused in cpu mode
    KERNELS: $(sources.kernels)
    RUN_MODE: $(options.mode)
    SOC_VERSION: $(options.soc)
    SYSTEM_HEADERS: $(sdks.system-headers)

device:
  soc: $(options.soc)
  # These are CANN's own, which go with the device's driver. Their names differ by version and
  # mode, and none has a number.
  libraries: ["lib*.so"]

checks:
  symbols:
    lib/lib*_kernels.so: [$(options.kernel)]
  max-size: 100MB

tests:
  loads:
    run: [bin/find-kernel, $(options.kernel)]
    stdout-contains: found $(options.kernel)
    hardware: true

when:
  - match: {options.mode: [npu, sim]}
    checks:
      kernels: [$(options.kernel)]
  - match: {host: x86_64, arch: aarch64}
    unsupported: >-
      CANN cannot cross-compile, since its sub-builds ignore the toolchain file and it has
      libraries for one architecture. Build on an aarch64 machine, or give --arch x86_64
      for an x86-64 server.
  - match: {host: aarch64, arch: x86_64}
    unsupported: >-
      CANN cannot cross-compile, since its sub-builds ignore the toolchain file and it has
      libraries for one architecture. Build on an x86-64 machine, or give --arch aarch64
      for an Arm server.
