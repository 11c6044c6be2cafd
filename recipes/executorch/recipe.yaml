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
    # The wheel does not say which commits of these it was built from.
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
      # The kernels are compiled with the headers of the version that the wheel requires.
      PyTorch: {license: BSD-3-Clause, purl: pkg:pypi/torch, version: 2.15.0}

  # The wheel has only ExecuTorch's own licence text. Of each archive below, only the start is read.
  xnnpack-license:
    license-of: XNNPACK
    url: mirror://debian/pool/main/x/xnnpack/xnnpack_0.0~git20241108.4ea82e5.orig.tar.xz#member=LICENSE
    mirrors: https://raw.githubusercontent.com/google/XNNPACK/4ea82e595b36106653175dcb04b2aa532660d0d8/LICENSE
    sha256: 63f519e15726f4c4f830bd958f694c84fecb4e0a4cacc527d2696bb71ef95ada
  cpuinfo-license:
    license-of: cpuinfo
    url: mirror://debian/pool/main/c/cpuinfo/cpuinfo_0.0~git20250327.39ea79a.orig.tar.xz#member=cpuinfo-0.0~git20250327.39ea79a/LICENSE
    mirrors: https://raw.githubusercontent.com/pytorch/cpuinfo/39ea79a3c132f4e678695c579ea9353d2bd29968/LICENSE
    sha256: 8e7e60636c3aa0cb03571a1a841ce5697f9551ff92b3c426c2561613d15ade70
  pthreadpool-license:
    license-of: pthreadpool
    url: mirror://debian/pool/main/p/pthreadpool/pthreadpool_0.0~git20240616.560c60d.orig.tar.xz#member=pthreadpool-0.0~git20240616.560c60d/LICENSE
    mirrors: https://raw.githubusercontent.com/Maratyszcza/pthreadpool/560c60d342a76076f0557a3946924c6478470044/LICENSE
    sha256: 57814a606b4d0fb087d9a534919084b6c11b58a4174cb5a4aef200187780dc3a
  fp16-license:
    license-of: FP16
    url: mirror://debian/pool/main/f/fp16/fp16_0.0~git20200514.4dfe081.orig.tar.xz#member=fp16-0.0~git20200514.4dfe081/LICENSE
    mirrors: https://raw.githubusercontent.com/Maratyszcza/FP16/4dfe081cf6bcd15db339cf2680b9281b8451eeb3/LICENSE
    sha256: 17e4f539024be2749ee729d1e2f01d24cef12ece8c9bf18e91a4349be29c80bf
  fxdiv-license:
    license-of: FXdiv
    url: mirror://debian/pool/main/f/fxdiv/fxdiv_0.0~git20200417.b408327.orig.tar.xz#member=fxdiv-0.0~git20200417.b408327/LICENSE
    mirrors: https://raw.githubusercontent.com/Maratyszcza/FXdiv/b408327ac2a15ec3e43352421954f5b1967701d1/LICENSE
    sha256: 7cac00006125b1486a27e4801ed66357236e984c540bd323945ab7b66b078ec3
  pytorch-license:
    license-of: PyTorch
    url: mirror://debian/pool/main/p/pytorch/pytorch_2.6.0+dfsg.orig.tar.xz#member=pytorch-v2.6.0/LICENSE
    mirrors: https://raw.githubusercontent.com/pytorch/pytorch/v2.6.0/LICENSE
    sha256: 47a26beb94e3f6b333a3677fc85d546f1fdfd2f0b3686c26d2fb5b10e0134165
  pocketfft-license:
    license-of: pocketfft
    pypi: cython-pocketfft
    file: cython-pocketfft-0.0.12.tar.gz
    sha256: 986ec7c100136e33db31cdfb2f63fdf0d5fa6d9e85779983a5811b163b8df0c8
    only: "*/_pocketfft_lib/LICENSE.md"
  # These two texts name no author, and so are the same in every project.
  apache-license:
    license-of: [runner, flatbuffers, flatcc]
    pypi: packaging
    file: packaging-24.2-py3-none-any.whl
    sha256: 09abb1bccd265c01f4a3aa3f7a7db064b36514d2cba19a2f694fe6150451a759
    only: "*/LICENSE.APACHE"
  mozilla-license:
    license-of: Eigen
    pypi: pathspec
    file: pathspec-0.12.1-py3-none-any.whl
    sha256: a0d503e138a4c123b27490a4f7beda6a01c6f288df0e4a8b79c7eb0dc7b4cc08
    only: "*/LICENSE"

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
        contains:
          KleidiAI: {license: Apache-2.0, purl: pkg:github/arm-software/kleidiai}
          torchao: {license: BSD-3-Clause, purl: pkg:pypi/torchao}
      apache-license: {license-of: KleidiAI}
      torchao-license:
        license-of: torchao
        pypi: torchao
        file: torchao-0.18.0-py3-none-any.whl
        sha256: 5c2b4485341bf28b7fed2c4fc95b9f298e209f41685350f067de85527a05585e
        only: "*.dist-info/licenses/LICENSE"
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
        contains:
          llvm-runtimes: {license: Apache-2.0 WITH LLVM-exception, purl: pkg:github/llvm/llvm-project}
      # These come from `examples/executorch/export_qnn.py small`.
      qnn-selftest: {path: qnn-selftest, license: Apache-2.0}
      apache-license: {license-of: qnn-selftest}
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
