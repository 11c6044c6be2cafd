"""These are real projects from Debian 12's sources, to which nothing has been tuned."""

import yaml

from buildctl.core import archives
from tests import support

EIGHT = {
    "brotli": (
        "main/b/brotli/brotli_1.0.9.orig.tar.gz",
        "f9e8d81d0405ba66d181529af42a3354f838c939095ff99930da6aa9cdf6fe46",
    ),
    "json-c": (
        "main/j/json-c/json-c_0.16.orig.tar.gz",
        "3ecaeedffd99a60b1262819f9e60d7d983844073abc74e495cb822b251904185",
    ),
    "libjpeg-turbo": (
        "main/libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz",
        "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c",
    ),
    "libwebp": (
        "main/libw/libwebp/libwebp_1.2.4.orig.tar.gz",
        "7bf5a8a28cc69bcfa8cb214f2c3095703c6b73ac5fba4d5480c205331d9494df",
    ),
    "leveldb": (
        "main/l/leveldb/leveldb_1.23.orig.tar.gz",
        "9a37f8a6174f09bd622bc723b55881dc541cd50747cbd08831c2a82d620f6d76",
    ),
    "yaml-cpp": (
        "main/y/yaml-cpp/yaml-cpp_0.7.0+dfsg.orig.tar.xz",
        "dc63708605404e0b963e0ca3a9619d1c8270eda2839603e6fa0384e5e51e5312",
    ),
    "snappy": (
        "main/s/snappy/snappy_1.1.9.orig.tar.gz",
        "75c1fbb3d618dd3a0483bff0e26d0a92b495bbe5059c8b4f1c962b478b6e06e7",
    ),
    "flatbuffers": (
        "main/f/flatbuffers/flatbuffers_2.0.8+dfsg1.orig.tar.xz",
        "424b8c76568e718a1a05c3fbc6b2070c83b5e55d9b48568fa4f744e9bcd1163a",
    ),
}
"""Four are in C and four in C++. They stay whatever they show."""
FOUR_MORE = {
    "libuv": (
        "main/libu/libuv1/libuv1_1.44.2.orig.tar.gz",
        "d79b4b06ef04be85fb890bf39d55942cc64c2e15fd14eaa32dae5dce94485484",
    ),
    "mbedtls": (
        "main/m/mbedtls/mbedtls_2.28.3.orig.tar.gz",
        "3b4953aa55a681e084d31892d9904cc5328d6b4958ea57b90ae4b4f94ae69a8d",
    ),
    "jsoncpp": (
        "main/libj/libjsoncpp/libjsoncpp_1.9.5.orig.tar.gz",
        "f409856e5920c18d0c2fb85276e24ee607d2a09b5e7d5f0a371368903c275da2",
    ),
    "googletest": (
        "main/g/googletest/googletest_1.12.1.orig.tar.gz",
        "81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2",
    ),
}
"""These check the result of the eight, so do not profile buildctl on them."""
_OTHERS = {
    "cmark": (
        "main/c/cmark/cmark_0.30.2.orig.tar.gz",
        "6c7d2bcaea1433d977d8fed0b55b71c9d045a7cdf616e3cd2dce9007da753db3",
    ),
}
PINS = EIGHT | FOUR_MORE | _OTHERS


def start(bench, name):
    """Unpack a project into the bench's folder, let `new` write its recipe, and give the folder.

    `new` has a store of its own, so that a later build finds nothing that it has left.
    """
    folder = bench.folder / name
    archives.unpack_top(support.debian_file(*PINS[name]), folder)
    store = support.new_store(bench.folder / f"{name} store of new")
    bench.run(bench.buildctl("new", folder, store=store))
    return folder


def read_recipe(folder):
    """Give the fields of a folder's recipe, with every value as text."""
    return yaml.load((folder / "recipe.yaml").read_text(), yaml.BaseLoader)


def write_recipe(folder, fields):
    """Replace a folder's recipe."""
    (folder / "recipe.yaml").write_text(yaml.safe_dump(fields, sort_keys=False))
