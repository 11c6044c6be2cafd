# Only the server and a self-test are compiled here. The runtime is the official prebuilt one, from
# Apache's wheels. It has no OpenCL: the recipe tvm-runtime builds that from source.
schema: 1
name: tvm
version: 0.27.0.post1
description: The official TVM runtime for the CPU, with an RPC server that listens only on loopback
license: Apache-2.0 AND BSD-3-Clause AND MIT
platforms: [linux-aarch64, linux-x86_64]

sources:
  project: {path: project, license: Apache-2.0}
  tvm:
    pypi: apache-tvm
    # Most of the wheel is TVM's compiler, which a device has no use for.
    only:
      - tvm/lib/libtvm_runtime.so
      - tvm/include/*
      - tvm/LICENSE
      - tvm/NOTICE
      - tvm/licenses/LICENSE.builtin_fp16.txt
    license-files: [tvm/LICENSE, tvm/NOTICE, tvm/licenses/*]
    version: $(version)
    license: Apache-2.0
    contains: {builtin_fp16: MIT}
  tvm-ffi:
    pypi: apache-tvm-ffi
    only: [tvm_ffi/lib/libtvm_ffi.so, tvm_ffi/include/*, "*/LICENSE", "*/NOTICE"]
    version: 0.1.16
    license: Apache-2.0
    contains:
      dlpack: {license: Apache-2.0, purl: pkg:github/dmlc/dlpack}
      libbacktrace: {license: BSD-3-Clause, purl: pkg:github/ianlancetaylor/libbacktrace}

cmake:
  source: $(sources.project)
  defines:
    TVM_DIR: $(sources.tvm)/tvm
    TVM_FFI_DIR: $(sources.tvm-ffi)/tvm_ffi

checks:
  # The runtime registers its functions when loaded. Nothing calls them by their symbols, so a
  # linker may drop it.
  loads:
    bin/tvm_server: [libtvm_runtime.so]
  max-size: 20MB

tests:
  starts: {run: [bin/tvm_server, --help], stdout-contains: usage}
  model:
    run: [bin/tvm_check, $(bundle)/lib/libselftest_model.so]
    stdout-contains: all results are right

profile:
  kind: tvm-rpc
  run: [bin/tvm_server, $(port)]

when:
  - match: {arch: aarch64}
    sources:
      tvm:
        file: apache_tvm-0.27.0.post1-py3-none-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl
        sha256: 4acfdb7653e4e1ba7a707bdf2833db72eb8fda7d04d99141f2a4e1da43171fb7
      tvm-ffi:
        file: apache_tvm_ffi-0.1.16-cp311-cp311-manylinux_2_26_aarch64.manylinux_2_28_aarch64.whl
        sha256: fe3733856dd99770ad0ebb62d9c1c1a18ef716672cf9f9c35635da56cc3ac575
  - match: {arch: x86_64}
    sources:
      tvm:
        file: apache_tvm-0.27.0.post1-py3-none-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl
        sha256: f503fc903b6e16fda5daacac6698ecb8bc38937f57da7aa29f6c7ab169d08657
      tvm-ffi:
        file: apache_tvm_ffi-0.1.16-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl
        sha256: 2206cb58c78d842e2068dcaeb8605f0b46611a2fe4bcc719d91d9f6de9192d69
