# Never built with the real SDK or from upstream's source, only with stand-ins: see docs/qnn.md.
# The SoCs, the SDK's paths and the runner's path and flags were checked against ExecuTorch 1.6.0
# (backends/qualcomm in its wheel), which pins QNN 2.51. The CMake options were checked against
# build.sh and build.ps1 in backends/qualcomm/scripts, at commits after 1.0, but not at this one.
schema: 1
name: executorch-qnn
version: 1.6.0
description: qnn_executor_runner and ExecuTorch's QNN backend for a Snapdragon's NPU, with profiling
license: BSD-3-Clause
platforms: [android-aarch64]

options:
  soc:
    help: The phone's chip; `adb shell getprop ro.soc.model` prints it.
    values: [SM7675, SM8350, SM8450, SM8475, SM8550, SM8635, SM8650, SM8750, SM8845, SM8850,
             SA8255, SA8295, SA8540, SA8797, SAR2230P, SSG2115P, SSG2125P, SW6100,
             SXR1230P, SXR2230P, SXR2330P, QCM6490, QCS6490, QCS8550, QCS9100]

sources:
  executorch:
    git: https://github.com/pytorch/executorch.git
    commit: 4776f71b6f0daa5dfc7d758d5836fc1cc0d40154
    # Upstream refuses to configure in a folder of any other name.
    folder: executorch
    version: $(version)
    license: BSD-3-Clause
    contains:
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
  launcher: {path: launcher, license: Apache-2.0}

sdks:
  qnn: ">=2.37,<3"

packages:
  pypi: [pyyaml==6.0.5, typing-extensions==4.16.0]

environment:
  PYTHONPATH: $(sources.torch)
  # Without this, upstream's scripts download an SDK of their own choice.
  QNN_SDK_ROOT: $(sdks.qnn)

cmake:
  stages:
    runtime:
      source: $(sources.executorch)
      install: true
      defines:
        PYTHON_EXECUTABLE: $(python)
        QNN_SDK_ROOT: $(sdks.qnn)
        EXECUTORCH_BUILD_DEVTOOLS: ON
        EXECUTORCH_BUILD_EXTENSION_DATA_LOADER: ON
        EXECUTORCH_BUILD_EXTENSION_FLAT_TENSOR: ON
        # The runner has no use for these two, but its project does not configure without them.
        EXECUTORCH_BUILD_EXTENSION_LLM: ON
        EXECUTORCH_BUILD_EXTENSION_LLM_RUNNER: ON
        EXECUTORCH_BUILD_EXTENSION_MODULE: ON
        # Older checkouts lack this one.
        EXECUTORCH_BUILD_EXTENSION_NAMED_DATA_MAP: {value: ON, optional: true}
        EXECUTORCH_BUILD_EXTENSION_TENSOR: ON
        EXECUTORCH_BUILD_KERNELS_QUANTIZED: ON
        EXECUTORCH_BUILD_QNN: ON
        EXECUTORCH_ENABLE_EVENT_TRACER: ON
        EXECUTORCH_ENABLE_LOGGING: ON
    runner:
      source: $(sources.executorch)/examples/qualcomm
      targets: [qnn_executor_runner]
      install: false
      defines:
        PYTHON_EXECUTABLE: $(python)
        gflags_DIR: $(stages.runtime.build)/third-party/gflags
        # Upstream's script passes these; which of them the project reads differs by version.
        BUILD_TESTING: {value: OFF, optional: true}
        EXECUTORCH_BUILD_KERNELS_QUANTIZED: {value: ON, optional: true}
        EXECUTORCH_ENABLE_LOGGING: {value: ON, optional: true}
        SUPPORT_REGEX_LOOKAHEAD: {value: ON, optional: true}

bundle:
  bin/qnn_executor_runner: $(stages.runner.build)/executor_runner/qnn_executor_runner
  bin/qnn-run: $(sources.launcher)/qnn-run
  lib/libqnn_executorch_backend.so:
    $(stages.runtime.build)/backends/qualcomm/libqnn_executorch_backend.so
  # These are opened by name at run time, so nothing else would bring them in.
  lib/libQnnHtp.so: $(sdks.qnn)/lib/aarch64-android/libQnnHtp.so
  lib/libQnnHtpPrepare.so: $(sdks.qnn)/lib/aarch64-android/libQnnHtpPrepare.so
  lib/libQnnSystem.so: $(sdks.qnn)/lib/aarch64-android/libQnnSystem.so
  lib/libQnnHtpV$(variables.hexagon)Stub.so:
    $(sdks.qnn)/lib/aarch64-android/libQnnHtpV$(variables.hexagon)Stub.so
  lib/hexagon/:
    $(sdks.qnn)/lib/hexagon-v$(variables.hexagon)/unsigned/libQnnHtpV$(variables.hexagon)Skel.so

device:
  soc: $(options.soc)
  api: 30
  libraries: [libcdsprpc.so]
  environment:
    LD_LIBRARY_PATH: $(bundle)/lib
    ADSP_LIBRARY_PATH: $(bundle)/lib/hexagon

checks:
  files:
    - lib/libQnnHtpV$(variables.hexagon)Stub.so
    - lib/hexagon/libQnnHtpV$(variables.hexagon)Skel.so
  # The backend registers itself when loaded. Nothing need call it by name, so a linker may drop it.
  loads:
    bin/qnn_executor_runner: [libqnn_executorch_backend.so]
  strings:
    lib/libqnn_executorch_backend.so: [QnnBackend]
  max-size: 500MB

tests:
  starts: {run: [bin/qnn-run, --version], stdout-contains: qnn_executor_runner}
  model:
    run: [bin/qnn-run, --model_path=model, --output_folder_path=.]
    given: [model]
    hardware: true

profile:
  kind: etdump
  backends: [QnnBackend]
  run:
    - bin/qnn_executor_runner
    - --model_path=$(model)
    - --input_list_path=$(input-list)
    - --output_folder_path=.
    - --iteration=$(iterations)
    - --etdump_path=$(etdump)

when:
  - match: {options.soc: [SM8350, SA8295, SA8540, QCM6490, QCS6490]}
    variables: {hexagon: 68}
  - match: {options.soc: [SM8450, SM8475, SXR2230P]}
    variables: {hexagon: 69}
  - match:
      options.soc: [SM7675, SM8550, SM8635, SA8255, SSG2115P, SSG2125P, SXR1230P, QCS8550, QCS9100]
    variables: {hexagon: 73}
  - match: {options.soc: SM8650}
    variables: {hexagon: 75}
  - match: {options.soc: [SM8750, SXR2330P]}
    variables: {hexagon: 79}
  - match: {options.soc: [SM8845, SM8850, SA8797, SAR2230P, SW6100]}
    variables: {hexagon: 81}
