# Only the runner is compiled here. The runtime that it links is the official prebuilt one, from
# ExecuTorch's wheel. With its headers and CMake package, the bundle is also an SDK.
schema: 1
name: executorch
version: 1.6.0
description: >-
  executor_runner on the official ExecuTorch runtime, with XNNPACK, KleidiAI and ETDump profiling
license: Apache-2.0 AND BSD-3-Clause
platforms: [linux-aarch64, linux-x86_64]

options:
  qnn:
    default: false
    help: Add the QNN backend and Qualcomm's HTP emulator (x86-64 only)

sources:
  runner: {path: runner, license: Apache-2.0}
  executorch:
    pypi: executorch
    version: $(version)
    license: BSD-3-Clause
    contains:
      XNNPACK: BSD-3-Clause
      cpuinfo: BSD-2-Clause
      pthreadpool: BSD-2-Clause
      FXdiv: MIT
      Eigen: MPL-2.0
      pocketfft: BSD-3-Clause
      flatbuffers: Apache-2.0
      flatcc: Apache-2.0

conan:
  requires: [gflags/2.2.2]
  index: conan

cmake:
  source: $(sources.runner)
  defines:
    executorch_DIR: $(sources.executorch)/executorch/lib/cmake/executorch
    # The wheel's package looks for this machine's CUDA, which the runner has no use for.
    CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit: ON

checks:
  # Backends and kernels register themselves when loaded. Nothing calls them by name, so a linker
  # may drop them.
  loads:
    bin/executor_runner:
      - libexecutorch_backend_xnnpack.so
      - libexecutorch_kernels_optimized.so
      - libexecutorch_kernels_quantized.so
  symbols:
    lib/libexecutorch_etdump.so: ["*ETDumpGen*start_profiling_delegate*"]

when:
  - match: {arch: aarch64}
    sources:
      executorch:
        file: executorch-1.6.0-cp311-cp311-manylinux_2_28_aarch64.whl
        sha256: 74ab544352a6c8034fac51f16855c9b07d50c48ea3c2fb9953e49c4991d4a11f
        contains: {KleidiAI: Apache-2.0, torchao: BSD-3-Clause}
    cmake:
      defines: {MORE_COMPONENTS: kernels_torchao}
    checks:
      loads:
        bin/executor_runner: [libexecutorch_kernels_torchao.so]
      symbols:
        lib/libexecutorch_backend_xnnpack.so:
          [kai_run_matmul_*_dotprod, kai_run_matmul_*_i8mm, kai_run_matmul_*_sme2_mopa]
    profile:
      kind: etdump
      kleidiai:
        - layers: ["Fully Connected (NC, QD8, F32, Q[BC][48]W)*"]
          feature: dotprod
          reason: dynamic int8 needs a CPU with dotprod, such as a Cortex-A55 or a Neoverse N1
          otherwise: >-
            KleidiAI refuses these weights; quantize them symmetrically, to int8 or int4, by
            channel or in blocks of a multiple of 32
        - layers: ["Fully Connected (NC, QD8, *F16, *"]
          reason: dynamic int8 gets KleidiAI only with float32 outputs; quantize a float32 model
        - layers:
            - Fully Connected (NC, F32)*
            - Fully Connected (NC, F16)*
            - Fully Connected (NC, QS8, QC8W)*
          feature: sme2
          reason: >-
            this precision needs a CPU with SME2; a linear layer in dynamic int8 needs only dotprod
          otherwise: XNNPACK keeps its own kernel for this layer's shape or settings
        - layers:
            - Convolution (NHWC, F32) *GEMM*
            - Convolution (NHWC, F16) *GEMM*
            - Convolution (NHWC, QC8) *GEMM*
            - Batch Matrix Multiply (NC, F32)*
            - Batch Matrix Multiply (NC, F16)*
            - Dynamic Fully Connected *
          feature: sme2
          reason: this kind of layer needs a CPU with SME2
          otherwise: XNNPACK keeps its own kernel for this layer's shape or settings
        - layers: ["Fully Connected (NC, QS8)*", "Convolution (NHWC, QS8) *GEMM*"]
          reason: static int8 needs weights quantized by channel, and a CPU with SME2
        - layers: [native_call_addmm.out, native_call_bmm.out, native_call_convolution.out,
                   native_call_linear.out, native_call_mm.out]
          reason: it runs outside the delegate; export it so that XnnpackPartitioner takes it
  - match: {arch: x86_64}
    sources:
      executorch:
        file: executorch-1.6.0-cp311-cp311-manylinux_2_28_x86_64.whl
        sha256: b63361e9d0b4702f4ff9a4e01471595f3913aa40e05160ae164ad7594dccc72f
  - match: {options.qnn: false}
    checks: {max-size: 20MB}
  - match: {options.qnn: true, arch: aarch64}
    unsupported: >-
      the HTP emulator is for x86-64; build with --arch x86_64, or build executorch-qnn for a phone
  - match: {options.qnn: true, arch: x86_64}
    sources:
      # Qualcomm's own wheel has the libraries of QNN 2.51, the version that ExecuTorch 1.6.0 uses.
      # They are under Qualcomm's licence, and not under the wheel's MIT one.
      qnn:
        pypi: onnxruntime-qnn
        file: onnxruntime_qnn-2.7.0-cp311-cp311-manylinux_2_35_x86_64.whl
        sha256: c56c01562b8534fe8980cfea4601408d950c065f8251fb862ce82101c52c9849
        version: 2.51.0
        license: LicenseRef-Qualcomm-AI-Stack
        terms: Qualcomm's AI Stack licence, which onnxruntime-qnn 2.7.0 has as Qualcomm_LICENSE.pdf
        license-files: [onnxruntime_qnn/Qualcomm_LICENSE.pdf, onnxruntime_qnn/ThirdPartyNotices.txt]
        restricted: [onnxruntime_qnn/*.so]
        contains: {llvm-runtimes: Apache-2.0 WITH LLVM-exception}
      # These come from `examples/executorch/export_qnn.py small`.
      qnn-selftest: {path: qnn-selftest, license: Apache-2.0}
    cmake:
      defines: {MORE_COMPONENTS: backend_qnn}
    bundle:
      .: $(install)
      share/qnn-selftest: $(sources.qnn-selftest)
      # The backend opens these two by name.
      lib/libQnnHtp.so: $(sources.qnn)/onnxruntime_qnn/libQnnHtp.so
      lib/libQnnSystem.so: $(sources.qnn)/onnxruntime_qnn/libQnnSystem.so
    device: {glibc: 2.34}
    checks:
      loads:
        bin/executor_runner: [libexecutorch_backend_qnn.so]
    tests:
      qnn-int8:
        run:
          - bin/executor_runner
          - --model_path=$(bundle)/share/qnn-selftest/small_qnn_int8.pte
          - --inputs=$(bundle)/share/qnn-selftest/small.in0.npy
          - --output_file=out.npy
        outputs:
          out-0.npy: {equals: share/qnn-selftest/small.out0.npy, atol: 0.02}
      qnn-fp16:
        run:
          - bin/executor_runner
          - --model_path=$(bundle)/share/qnn-selftest/small_qnn_fp16.pte
          - --inputs=$(bundle)/share/qnn-selftest/small.in0.npy
          - --output_file=out.npy
        outputs:
          out-0.npy: {equals: share/qnn-selftest/small.out0.npy, atol: 0.002}
    profile:
      kind: etdump
      backends: [QnnBackend]
      emulated-backends: [QnnBackend]

tests:
  starts: {run: [bin/executor_runner, --version], stdout-contains: $(version)}
  # The expected outputs are PyTorch's.
  xnnpack:
    run:
      - bin/executor_runner
      - --model_path=$(bundle)/share/selftest/fc_qd8.pte
      - --inputs=$(bundle)/share/selftest/fc_qd8.in0.bin
      - --output_file=out
    outputs:
      out-0.bin: {equals: share/selftest/fc_qd8.out0.bin, dtype: float32, atol: 0.05}
  kernels:
    run:
      - bin/executor_runner
      - --model_path=$(bundle)/share/selftest/mlp_portable.pte
      - --inputs=$(bundle)/share/selftest/mlp_portable.in0.bin
      - --output_file=out
    outputs:
      out-0.bin: {equals: share/selftest/mlp_portable.out0.bin, dtype: float32, atol: 0.0001}

profile:
  kind: etdump
  backends: [XnnpackBackend]
  run:
    - bin/executor_runner
    - --model_path=$(model)
    - --method_name=$(method)
    - --data_path=$(data)
    - --operator_library=$(operators)
    - --inputs=$(npy-inputs)
    - --output_file=$(outputs).npy
    - --cpu_threads=$(threads)
    - --num_executions=$(iterations)
    - --etdump_path=$(etdump)
    - --report_path=$(report)
    - --print_output=none
    - --noverify
