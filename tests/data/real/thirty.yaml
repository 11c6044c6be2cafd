# These are thirty CMake projects from Debian 12's sources, each with the `cmake` of its recipe.
brotli:
  url: mirror://debian/pool/main/b/brotli/brotli_1.0.9.orig.tar.gz
  sha256: f9e8d81d0405ba66d181529af42a3354f838c939095ff99930da6aa9cdf6fe46
  cmake: {build-type: Debug, defines: {BROTLI_DISABLE_TESTS: ON}}
cjson:
  url: mirror://debian/pool/main/c/cjson/cjson_1.7.15.orig.tar.gz
  sha256: 5308fd4bd90cef7aa060558514de6a1a4a0819974a26e6ed13973c5f624c24b2
  cmake: {defines: {ENABLE_CJSON_TEST: OFF}}
cmark:
  url: mirror://debian/pool/main/c/cmark/cmark_0.30.2.orig.tar.gz
  sha256: 6c7d2bcaea1433d977d8fed0b55b71c9d045a7cdf616e3cd2dce9007da753db3
  cmake: {defines: {CMARK_TESTS: OFF, CMARK_STATIC: OFF}}
cmocka:
  url: mirror://debian/pool/main/c/cmocka/cmocka_1.1.5.orig.tar.xz
  sha256: f0ccd8242d55e2fd74b16ba518359151f6f8383ff8aef4976e48393f77bba8b6
  cmake: {defines: {WITH_EXAMPLES: OFF}}
cpu-features:
  url: mirror://debian/pool/main/c/cpu-features/cpu-features_0.7.0.orig.tar.gz
  sha256: c915045532903a7e878d7072c49f7f95d97bbab15b703a28e0b83919d606771d
  cmake: {defines: {BUILD_TESTING: OFF}}
double-conversion:
  url: mirror://debian/pool/main/d/double-conversion/double-conversion_3.2.1.orig.tar.gz
  sha256: e40d236343cad807e83d192265f139481c51fc83a1c49e406ac6ce0a0ba7cd35
  cmake: {defines: {BUILD_SHARED_LIBS: ON}}
expat:
  url: mirror://debian/pool/main/e/expat/expat_2.5.0.orig.tar.gz
  sha256: ab00ee05c7067fd10a35c5d2a4922ebba746ddd50ff83b79c828da17bbdf1757
  cmake: {source: expat, defines: {EXPAT_BUILD_TESTS: OFF, EXPAT_BUILD_EXAMPLES: OFF}}
fmtlib:
  url: mirror://debian/pool/main/f/fmtlib/fmtlib_9.1.0+ds1.orig.tar.gz
  sha256: 84ce1c2d0be3a9863935137969dcec6970125caac032f82474640bfc81463583
  cmake: {defines: {FMT_TEST: OFF, FMT_DOC: OFF, BUILD_SHARED_LIBS: ON}}
gflags:
  url: mirror://debian/pool/main/g/gflags/gflags_2.2.2.orig.tar.gz
  sha256: 34af2f15cf7367513b352bdcd2493ab14ce43692d2dcd9dfc499492966c64dcf
  cmake: {defines: {BUILD_SHARED_LIBS: ON}}
jansson:
  url: mirror://debian/pool/main/j/jansson/jansson_2.14.orig.tar.gz
  sha256: c739578bf6b764aa0752db9a2fdadcfe921c78f1228c7ec0bb47fa804c55d17b
  cmake: {defines: {JANSSON_BUILD_DOCS: OFF, JANSSON_WITHOUT_TESTS: ON, JANSSON_BUILD_SHARED_LIBS: ON}}
json-c:
  url: mirror://debian/pool/main/j/json-c/json-c_0.16.orig.tar.gz
  sha256: 3ecaeedffd99a60b1262819f9e60d7d983844073abc74e495cb822b251904185
  cmake: {defines: {BUILD_TESTING: OFF, DISABLE_WERROR: ON}}
kissfft:
  url: mirror://debian/pool/main/k/kissfft/kissfft_131.1.0.orig.tar.gz
  sha256: 76c1aac87ddb7258f34b08a13f0eebf9e53afa299857568346aa5c82bcafaf1a
  cmake: {defines: {KISSFFT_TEST: OFF, KISSFFT_TOOLS: OFF}}
leveldb:
  url: mirror://debian/pool/main/l/leveldb/leveldb_1.23.orig.tar.gz
  sha256: 9a37f8a6174f09bd622bc723b55881dc541cd50747cbd08831c2a82d620f6d76
  cmake: {defines: {LEVELDB_BUILD_TESTS: OFF, LEVELDB_BUILD_BENCHMARKS: OFF, BUILD_SHARED_LIBS: ON}}
libcbor:
  url: mirror://debian/pool/main/libc/libcbor/libcbor_0.8.0.orig.tar.gz
  sha256: 618097166ea4a54499646998ccaa949a5816e6a665cf1d6df383690895217c8b
  cmake: {defines: {WITH_EXAMPLES: OFF}}
libebur128:
  url: mirror://debian/pool/main/libe/libebur128/libebur128_1.2.6.orig.tar.gz
  sha256: baa7fc293a3d4651e244d8022ad03ab797ca3c2ad8442c43199afe8059faa613
  cmake: {}
libjpeg-turbo:
  url: mirror://debian/pool/main/libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz
  sha256: 254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c
  cmake: {defines: {ENABLE_STATIC: OFF, WITH_TURBOJPEG: OFF, CMAKE_INSTALL_DOCDIR: doc}}
libogg:
  url: mirror://debian/pool/main/libo/libogg/libogg_1.3.5.orig.tar.xz
  sha256: c4d91be36fc8e54deae7575241e03f4211eb102afb3fc0775fbbc1b740016705
  cmake: {defines: {BUILD_TESTING: OFF, BUILD_SHARED_LIBS: ON}}
libsoxr:
  url: mirror://debian/pool/main/libs/libsoxr/libsoxr_0.1.3.orig.tar.xz
  sha256: b111c15fdc8c029989330ff559184198c161100a59312f5dc19ddeb9b5a15889
  cmake: {defines: {BUILD_TESTS: OFF}}
libuv1:
  url: mirror://debian/pool/main/libu/libuv1/libuv1_1.44.2.orig.tar.gz
  sha256: d79b4b06ef04be85fb890bf39d55942cc64c2e15fd14eaa32dae5dce94485484
  cmake: {build-type: Debug, defines: {BUILD_TESTING: OFF}}
libyaml:
  url: mirror://debian/pool/main/liby/libyaml/libyaml_0.2.5.orig.tar.gz
  sha256: fa240dbf262be053f3898006d502d514936c818e422afdcf33921c63bed9bf2e
  cmake: {defines: {BUILD_TESTING: OFF, BUILD_SHARED_LIBS: ON}}
lz4:
  url: mirror://debian/pool/main/l/lz4/lz4_1.9.4.orig.tar.gz
  sha256: 0b0e3aa07c8c063ddf40b082bdf7e37a1562bda40a0ff5272957f3e987e0e54b
  cmake: {source: build/cmake, build-type: MinSizeRel, defines: {LZ4_BUILD_LEGACY_LZ4C: OFF}}
mimalloc:
  url: mirror://debian/pool/main/m/mimalloc/mimalloc_2.0.9+ds.orig.tar.xz
  sha256: cbc9d207ff105ad1f0cb739c378076143a6452b8d0624309cea0abfb040e972b
  cmake: {defines: {MI_BUILD_TESTS: OFF, MI_BUILD_STATIC: OFF, MI_BUILD_OBJECT: OFF}}
msgpack-c:
  url: mirror://debian/pool/main/m/msgpack-c/msgpack-c_4.0.0.orig.tar.gz
  sha256: 420fe35e7572f2a168d17e660ef981a589c9cbe77faa25eb34a520e1fcc032c8
  cmake: {build-type: RelWithDebInfo, defines: {MSGPACK_BUILD_TESTS: OFF, MSGPACK_BUILD_EXAMPLES: OFF}}
pugixml:
  url: mirror://debian/pool/main/p/pugixml/pugixml_1.13.orig.tar.gz
  sha256: 5c5ad5d7caeb791420408042a7d88c2c6180781bf218feca259fd9d840a888e1
  cmake: {build-type: Debug, defines: {BUILD_SHARED_LIBS: ON}}
qrencode:
  url: mirror://debian/pool/main/q/qrencode/qrencode_4.1.1.orig.tar.bz2
  sha256: e455d9732f8041cf5b9c388e345a641fd15707860f928e94507b1961256a6923
  cmake: {defines: {WITHOUT_PNG: ON, BUILD_SHARED_LIBS: ON}}
snappy:
  url: mirror://debian/pool/main/s/snappy/snappy_1.1.9.orig.tar.gz
  sha256: 75c1fbb3d618dd3a0483bff0e26d0a92b495bbe5059c8b4f1c962b478b6e06e7
  cmake: {defines: {SNAPPY_BUILD_TESTS: OFF, SNAPPY_BUILD_BENCHMARKS: OFF}}
tinyxml2:
  url: mirror://debian/pool/main/t/tinyxml2/tinyxml2_9.0.0+dfsg.orig.tar.xz
  sha256: 96510f47a5db537f70dff3e83dd71fd2180cbba4aa76c589a549467e7f34bc9b
  cmake: {defines: {tinyxml2_BUILD_TESTING: OFF, BUILD_SHARED_LIBS: ON}}
uriparser:
  url: mirror://debian/pool/main/u/uriparser/uriparser_0.9.7+dfsg.orig.tar.xz
  sha256: f7e51d6be4d7830d377433bc740e450cf0e9fea316ada0403f8080a02bfb1e38
  cmake: {defines: {URIPARSER_BUILD_DOCS: OFF, URIPARSER_BUILD_TESTS: OFF}}
utf8proc:
  url: mirror://debian/pool/main/u/utf8proc/utf8proc_2.8.0.orig.tar.gz
  sha256: a0a60a79fe6f6d54e7d411facbfcc867a6e198608f2cd992490e46f04b1bcecc
  cmake: {generator: make, defines: {BUILD_SHARED_LIBS: ON}}
zopfli:
  url: mirror://debian/pool/main/z/zopfli/zopfli_1.0.3.orig.tar.gz
  sha256: e955a7739f71af37ef3349c4fa141c648e8775bceb2195be07e86f8e638814bd
  cmake: {build-type: Debug}
