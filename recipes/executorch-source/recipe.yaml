# Never built from upstream's source, only from a stand-in: see docs/recipes.md.
# Options, targets and paths were checked against upstream's CMakeLists.txt, third-party/ and
# tools/cmake/ as they were about 1.0, and the search for torch against a later Utils.cmake; none
# at this commit. The commit and torch's version are those that the 1.6.0 wheel records, and that
# wheel's code generator starts with torchgen and the two Python packages below alone.
schema: 1
name: executorch-source
version: 1.6.0
description: Upstream's own executor_runner and runtime, from source, with XNNPACK and KleidiAI
license: BSD-3-Clause
platforms: [linux-aarch64, linux-x86_64, android-aarch64]

options:
  profiling:
    default: true
    help: Compile the event tracer in, so that the runner can write an ETDump.

sources:
  executorch:
    git: https://github.com/pytorch/executorch.git
    commit: 4776f71b6f0daa5dfc7d758d5836fc1cc0d40154
    # Upstream refuses to configure in a folder of any other name.
    folder: executorch
    version: $(version)
    license: BSD-3-Clause
    contains:
      XNNPACK: {license: BSD-3-Clause, purl: pkg:github/google/xnnpack}
      cpuinfo: {license: BSD-2-Clause, purl: pkg:github/pytorch/cpuinfo}
      pthreadpool: {license: BSD-2-Clause, purl: pkg:github/maratyszcza/pthreadpool}
      FP16: {license: MIT, purl: pkg:github/maratyszcza/fp16}
      FXdiv: {license: MIT, purl: pkg:github/maratyszcza/fxdiv}
      Eigen: {license: MPL-2.0, purl: pkg:git/gitlab.com/libeigen/eigen}
      pocketfft: {license: BSD-3-Clause, purl: pkg:github/mreineck/pocketfft}
      flatbuffers: {license: Apache-2.0, purl: pkg:github/google/flatbuffers}
      flatcc: {license: Apache-2.0, purl: pkg:github/dvidelabs/flatcc}
      gflags: {license: BSD-3-Clause, purl: pkg:github/gflags/gflags}
  # The build uses torch's code generator and headers, and none of its machine code.
  torch:
    pypi: torch
    file: torch-2.15.0-cp311-cp311-manylinux_2_28_x86_64.whl
    sha256: 48c2d861134c0b5697c7602cb5ffa68f62a2989fdcd1717e593356f67996ca1e
    only: [torchgen/*, torch/__init__.py, torch/include/*, torch-*.dist-info/licenses/LICENSE]
    version: 2.15.0
    license: BSD-3-Clause

packages:
  pypi: [pyyaml==6.0.5, typing-extensions==4.16.0]

environment:
  PYTHONPATH: $(sources.torch)

cmake:
  install: true
  defines:
    PYTHON_EXECUTABLE: $(python)
    EXECUTORCH_BUILD_EXECUTOR_RUNNER: ON
    EXECUTORCH_BUILD_EXTENSION_DATA_LOADER: ON
    EXECUTORCH_BUILD_EXTENSION_EVALUE_UTIL: ON
    EXECUTORCH_BUILD_EXTENSION_FLAT_TENSOR: ON
    EXECUTORCH_BUILD_EXTENSION_MODULE: ON
    EXECUTORCH_BUILD_EXTENSION_NAMED_DATA_MAP: {value: ON, optional: true}  # not in older checkouts
    EXECUTORCH_BUILD_EXTENSION_RUNNER_UTIL: ON
    EXECUTORCH_BUILD_EXTENSION_TENSOR: ON
    EXECUTORCH_BUILD_KERNELS_OPTIMIZED: ON
    EXECUTORCH_BUILD_KERNELS_QUANTIZED: ON
    EXECUTORCH_BUILD_XNNPACK: ON
    EXECUTORCH_ENABLE_LOGGING: ON
    # The tracer needs the developer tools.
    EXECUTORCH_BUILD_DEVTOOLS: $(options.profiling)
    EXECUTORCH_ENABLE_EVENT_TRACER: $(options.profiling)

bundle:
  bin/executor_runner: $(build)/executor_runner
  include: $(install)/include
  lib: $(install)/lib

checks:
  files:
    - lib/libexecutorch.a
    - lib/libxnnpack_backend.a
    - include/executorch/runtime/executor/program.h
  # With gcc the runner is stripped, so only the name that the backend registers shows that the
  # linker kept it.
  strings:
    bin/executor_runner: [XnnpackBackend]

tests:
  starts: {run: [bin/executor_runner, --version], stdout-contains: executor_runner}
  model:
    run: [bin/executor_runner, --model_path=model]
    given: [model]
    stderr-contains: Model executed successfully

when:
  - match: {arch: aarch64}
    sources:
      executorch:
        prefetch: [backends/xnnpack/third-party/XNNPACK/cmake/DownloadKleidiAI.cmake]
        contains:
          KleidiAI: {license: Apache-2.0, purl: pkg:github/arm-software/kleidiai}
    cmake:
      defines: {EXECUTORCH_XNNPACK_ENABLE_KLEIDI: ON}
      accepts: [-march=armv8.2-a+dotprod, -march=armv8.2-a+i8mm]
    checks:
      symbols:
        lib/libkleidiai.a: [kai_run_matmul_*_dotprod, kai_run_matmul_*_i8mm]
  - match: {arch: x86_64}
    cmake:
      defines: {EXECUTORCH_XNNPACK_ENABLE_KLEIDI: OFF}
  - match: {options.profiling: true}
    checks:
      strings:
        bin/executor_runner: [ETDump written to file]
    profile:
      kind: etdump
      backends: [XnnpackBackend]
      run:
        - bin/executor_runner
        - --model_path=$(model)
        - --data_path=$(data)
        - --inputs=$(inputs)
        - --output_file=$(outputs)
        - --cpu_threads=$(threads)
        - --num_executions=$(iterations)
        - --etdump_path=$(etdump)
