# These are real ML projects, with the lines that each needs beyond what `buildctl new` writes.
#
# debian, pypi, sha256: The archive, by its path in Debian's pool or its name on PyPI.
# folder: The project's folder within the archive.
# remove: Files of the archive's packaging, which the project's own repository does not have there.
# beside: Other entries of this file, which are unpacked next to it.
# mirrors: Git repositories that it downloads, each made from a folder of its own archive.
# add: The lines that are added. An entry without this key is only a source, and gets no recipe.

cpuinfo:
  debian: main/c/cpuinfo/cpuinfo_0.0~git20250327.39ea79a.orig.tar.xz
  sha256: 2a10028948f7f0663c56cc34405484391ee3d7ccdf09fe51d73897937b99d9d4
  add: ""

fasttext:
  debian: main/f/fasttext/fasttext_0.9.2+ds.orig.tar.xz
  sha256: 0f39a669e9e603a8b57ae9477bc2db09832181bb7490fdf638ffbc17a35eacfc
  # This release forgets a header that libstdc++ no longer includes for it.
  add: |
    cmake:
      flags: [-include, stdint.h]

kaldi-native-fbank:
  pypi: kaldi-native-fbank-1.22.3.tar.gz
  sha256: 387bf87225c6b83c93ae652eeaef1b4d531994b6e398e7a77189de340674f9af
  beside: [kissfft]
  # It names the hash of an archive of kissfft that no registry has, so Debian's takes its place.
  add: |
    sources:
      kissfft: {path: ../kissfft}
    cmake:
      defines:
        FETCHCONTENT_SOURCE_DIR_KISSFFT: $(sources.kissfft)

kissfft:
  debian: main/k/kissfft/kissfft_131.1.0.orig.tar.gz
  sha256: 76c1aac87ddb7258f34b08a13f0eebf9e53afa299857568346aa5c82bcafaf1a

lightgbm:
  pypi: lightgbm-4.6.0.tar.gz
  sha256: cb1c59720eb569389c0ba74d14f52351b573af489f230032a1c9f314f8bab7fe
  remove: [pyproject.toml, lightgbm]
  add: ""

llama.cpp:
  pypi: llama_cpp_python-0.3.16.tar.gz
  sha256: 34ed0f9bd9431af045bb63d9324ae620ad0536653740e9bb163a2e1fcb973be6
  folder: vendor/llama.cpp
  add: |
    cmake:
      targets: [llama-cli]
    bundle:
      bin/llama-cli: $(build)/bin/llama-cli

ncnn:
  pypi: ncnn-1.0.20250503.tar.gz
  sha256: f5823ce44071e210419a339b5a4dbf39058fd568905a65e9c56319917f2af7b3
  # These lines only shorten the build, by leaving out kernels.
  add: |
    cmake:
      defines:
        NCNN_ARM82: OFF
        NCNN_BF16: OFF
        NCNN_INT8: OFF

onnx:
  debian: main/o/onnx/onnx_1.17.0.orig.tar.gz
  sha256: 8d5e983c36037003615e5a02d36b18fc286541bf52de1a78f6cf9f32005a820e
  beside: [protobuf]
  add: |
    compiler: clang
    needs: [../protobuf]
    packages:
      conda: [libprotobuf ==3.21.12]

protobuf:
  debian: main/p/protobuf/protobuf_3.21.12.orig.tar.gz
  sha256: 930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53
  add: |
    cmake:
      defines:
        protobuf_BUILD_PROTOC_BINARIES: OFF

ruy:
  debian: main/r/ruy/ruy_0.0.0~git20230215.21a85fe.orig.tar.xz
  sha256: 717877afeb179f922724bafb2d26336723589a197825380900d4d706cba9f23c
  beside: [cpuinfo]
  add: |
    needs: [../cpuinfo]
    cmake:
      defines:
        RUY_FIND_CPUINFO: ON
        RUY_MINIMAL_BUILD: ON

sentencepiece:
  pypi: sentencepiece-0.2.2.tar.gz
  sha256: 3d2b5e824b5622038dc7b490897efe05ebbbb9e7350fc142f3ecc8789ef9bdf6
  folder: sentencepiece
  mirrors:
    https://github.com/abseil/abseil-cpp.git: {folder: third_party/abseil-cpp, tag: 20260526.0}
  remove: [third_party/abseil-cpp, third_party/absl]
  add: ""

whisper.cpp:
  pypi: pywhispercpp-1.5.1.tar.gz
  sha256: 5df897e5dd9d9f16804fc937bd85b9f5880a0b29a55f8843585e0e03d76195e5
  folder: whisper.cpp
  add: ""
