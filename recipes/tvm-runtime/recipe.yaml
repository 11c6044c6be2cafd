# Built for real only from TVM 0.25.dev0, through --source, and for Linux: see docs/recipes.md.
# After 0.27, upstream renames these options (TVM_USE_RPC); such a checkout fails on the unused
# defines.
schema: 1
name: tvm-runtime
version: 0.27.0.post1
description: TVM's runtime libraries and tvm_rpc, for the CPU and OpenCL
license: Apache-2.0
platforms: [linux-aarch64, linux-x86_64, android-aarch64]
compiler: clang

options:
  batch:
    default: true
    help: Parse the headers that many sources share only once.
  opencl:
    default: false
    help: Add the OpenCL runtime, which finds the device's driver when a model needs it.

sources:
  tvm:
    git: https://github.com/apache/tvm.git
    tag: v$(version)
    # The others are libraries for CUDA, of several hundred megabytes.
    submodules: [3rdparty/tvm-ffi, 3rdparty/OpenCL-Headers]
    version: $(version)
    license: Apache-2.0
    license-files: ["**/LICENSE*", "**/NOTICE"]
    contains:
      tvm-ffi: {license: Apache-2.0, purl: pkg:pypi/apache-tvm-ffi}
      dlpack: {license: Apache-2.0, purl: pkg:github/dmlc/dlpack}

cmake:
  targets: [tvm_runtime, tvm_rpc]
  defines:
    USE_CPP_RPC: ON
    USE_RPC: ON
    USE_OPENCL: $(options.opencl)
    USE_GTEST: OFF
    USE_LLVM: OFF
    TVM_FFI_USE_LIBBACKTRACE: {value: OFF, optional: true}  # USE_LIBBACKTRACE before 0.21

# Upstream's install rules want the compiler too, which a device has no use for.
bundle:
  bin/tvm_rpc: $(build)/tvm_rpc
  lib/: $(build)/lib/libtvm_*.so

checks:
  files: [lib/libtvm_runtime.so, lib/libtvm_ffi.so]
  loads:
    bin/tvm_rpc: [libtvm_runtime.so]
  # These register themselves by name when loaded, so nothing else would show that one is missing.
  strings:
    lib/libtvm_runtime*.so:
      [rpc.ServerLoop, device_api.cpu, vm.builtin.alloc_storage, relax.VMExecutable]
  max-size: 50MB

tests:
  starts: {run: [bin/tvm_rpc], stderr-contains: Command line usage}

# By default tvm_rpc listens on every interface, and it runs whatever it is sent.
profile:
  kind: tvm-rpc
  run: [bin/tvm_rpc, server, --host=127.0.0.1, --port=$(port), --port-end=65535]

when:
  - match: {options.batch: false}
    cmake:
      precompile: false
  - match: {options.opencl: true}
    sources:
      tvm:
        contains:
          OpenCL-Headers: {license: Apache-2.0, purl: pkg:github/khronosgroup/opencl-headers}
    checks:
      strings:
        lib/libtvm_runtime*.so: [device_api.opencl]
  - match: {os: android}
    # TVM's libraries throw exceptions at each other, so they need libc++_shared.so, which r26 has
    # for 4 KB pages only.
    sdks: {ndk: ">=27"}
