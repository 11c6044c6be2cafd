schema: 1
name: android-aarch64
description: 64-bit Arm Android 8 and later, with 4 KB or 16 KB pages
os: android
arch: aarch64
cpu: cortex-a53
api: 26
page-size: 16384
# The NDK's stable libraries. libc++_shared.so and libOpenCL.so are not among them.
libraries:
  - libandroid.so
  - libc.so
  - libdl.so
  - libEGL.so
  - libGLESv1_CM.so
  - libGLESv2.so
  - libGLESv3.so
  - libjnigraphics.so
  - liblog.so
  - libm.so
  - libmediandk.so
  - libOpenMAXAL.so
  - libOpenSLES.so
  - libstdc++.so
  - libz.so
libraries-since:
  libcamera2ndk.so: 24
  libvulkan.so: 24
  libaaudio.so: 26
  libnativewindow.so: 26
  libsync.so: 26
  libneuralnetworks.so: 27
  libamidi.so: 29
  libbinder_ndk.so: 29
  libicu.so: 31
  libnativehelper.so: 31
toolchain:
  file: android-aarch64.cmake
  sdks: {ndk: ">=26"}
  defines:
    ANDROID_NDK: $(sdks.ndk)
    ANDROID_PLATFORM: android-$(api)
  runtime: [$(sdks.ndk)/toolchains/llvm/prebuilt/*/sysroot/usr/lib/aarch64-linux-android]
  runtime-license: Apache-2.0 WITH LLVM-exception
  # This is the clang of r26, the oldest NDK accepted. The NDK's digest tells packages apart.
  conan: {compiler: clang, compiler.version: 17, compiler.libcxx: c++_shared, compiler.cppstd: 17}
