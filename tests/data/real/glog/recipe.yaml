schema: 1
name: glog
version: 0.6.0
sources:
  glog:
    url: mirror://debian/pool/main/g/google-glog/google-glog_0.6.0.orig.tar.gz
    sha256: 8a83bf982f37bb70825df71a9709fa90ea9f4447fb3c099e1d720a439d88bad6
conan:
  requires: [gflags/2.2.2]
  index: ../../conan
cmake:
  defines: {BUILD_TESTING: OFF}
