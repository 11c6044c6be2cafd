schema: 1
title: Android NDK
get: https://developer.android.com/ndk/downloads
variables: [ANDROID_NDK_HOME, ANDROID_NDK_ROOT, ANDROID_NDK]
folders:
  - $ANDROID_HOME/ndk/*
  - $ANDROID_SDK_ROOT/ndk/*
  - ~/Android/Sdk/ndk/*
  - /usr/lib/android-sdk/ndk/*
  - /opt/android-ndk*
version:
  files: [source.properties]
  pattern: '^Pkg\.Revision *= *([\d.]+)'
files:
  - build/cmake/android.toolchain.cmake
  - toolchains/llvm/prebuilt/linux-*/bin/clang
license: LicenseRef-Android-SDK
redistributable: ["*"]
# Empty shells of the phone's own libraries, one set for each API level.
link-only: ["*/sysroot/usr/lib/*/[0-9][0-9]/*.so"]
downloads:
  x86_64:
    version: 28.2.13676358
    url: https://dl.google.com/android/repository/android-ndk-r28c-linux.zip
    sha256: dfb20d396df28ca02a8c708314b814a4d961dc9074f9a161932746f815aa552f
    terms: https://developer.android.com/studio/terms
