# Never built with the real SDK, only with stand-ins: see docs/clml.md.
# Options, targets and SDK paths were checked against CLML.cmake, OpenCL.cmake and apps/cpp_rpc of
# TVM 0.25.dev0, which configures with them; against cmake/utils and the CLML sources in the
# 0.27.0.post1 wheel; and against a later CLML.cmake and apps/cpp_rpc, whose tvm_rpc links the
# libraries that the runtime has since been split into.
# After 0.27, upstream renames these options (TVM_USE_CLML); such a checkout fails on the unused
# defines.
schema: 1
name: tvm-clml
version: 0.27.0.post1
description: TVM's runtime and tvm_rpc with OpenCL and the CLML executor, for Adreno GPUs
license: Apache-2.0
platforms: [android-aarch64]

sources:
  tvm:
    git: https://github.com/apache/tvm.git
    tag: v$(version)
    # The others are libraries for CUDA, of several hundred megabytes, and headers that the SDK has.
    submodules: [3rdparty/tvm-ffi]
    version: $(version)
    license: Apache-2.0
    license-files: ["**/LICENSE*", "**/NOTICE"]
    contains:
      tvm-ffi: {license: Apache-2.0, purl: pkg:pypi/apache-tvm-ffi}
      dlpack: {license: Apache-2.0, purl: pkg:github/dmlc/dlpack}

sdks:
  clml: ">=3"
  # TVM's libraries throw exceptions at each other, so they need libc++_shared.so, which r26 has
  # for 4 KB pages only.
  ndk: ">=27"

cmake:
  targets: [tvm_runtime, tvm_rpc]
  defines:
    USE_CLML: $(sdks.clml)
    USE_CLML_GRAPH_EXECUTOR: $(sdks.clml)
    USE_OPENCL: $(sdks.clml)
    # Upstream's own search cannot look outside the NDK, and then links libOpenCL_system.so too,
    # which a phone may lack.
    EXTERN_CLML_COMPUTE_LIB: $(sdks.clml)/lib64/libOpenCL.so
    USE_CPP_RPC: ON
    USE_RPC: ON
    USE_GTEST: OFF
    USE_LLVM: OFF
    TVM_FFI_USE_LIBBACKTRACE: {value: OFF, optional: true}  # not in older checkouts

bundle:
  bin/tvm_rpc: $(build)/tvm_rpc
  lib/: $(build)/lib/libtvm_*.so

device:
  api: 28
  libraries: [libOpenCL.so]

checks:
  files: [lib/libtvm_runtime.so, lib/libtvm_ffi.so]
  loads:
    lib/libtvm_runtime*.so: [libOpenCL.so]
  # Without the executor, the CLML module still builds and registers itself, and refuses only when
  # a model runs.
  strings:
    lib/libtvm_runtime*.so: [runtime.clml_runtime_create, clQueryMLInterfaceVersionsQCOM]
  max-size: 50MB

tests:
  starts: {run: [bin/tvm_rpc], stderr-contains: Command line usage}

profile:
  kind: tvm-rpc
  run: [bin/tvm_rpc, server, --host=127.0.0.1, --port=$(port), --port-end=65535]
