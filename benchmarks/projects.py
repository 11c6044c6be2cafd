"""These are real projects from Debian 12's sources, to which nothing has been tuned."""

import json

from buildctl.core import archives
from tests import support

PINS = {
    "brotli": (
        "main/b/brotli/brotli_1.0.9.orig.tar.gz",
        "f9e8d81d0405ba66d181529af42a3354f838c939095ff99930da6aa9cdf6fe46",
    ),
    "cmark": (
        "main/c/cmark/cmark_0.30.2.orig.tar.gz",
        "6c7d2bcaea1433d977d8fed0b55b71c9d045a7cdf616e3cd2dce9007da753db3",
    ),
    "json-c": (
        "main/j/json-c/json-c_0.16.orig.tar.gz",
        "3ecaeedffd99a60b1262819f9e60d7d983844073abc74e495cb822b251904185",
    ),
    "leveldb": (
        "main/l/leveldb/leveldb_1.23.orig.tar.gz",
        "9a37f8a6174f09bd622bc723b55881dc541cd50747cbd08831c2a82d620f6d76",
    ),
    "libjpeg-turbo": (
        "main/libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz",
        "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c",
    ),
    "yaml-cpp": (
        "main/y/yaml-cpp/yaml-cpp_0.7.0+dfsg.orig.tar.xz",
        "dc63708605404e0b963e0ca3a9619d1c8270eda2839603e6fa0384e5e51e5312",
    ),
}
DEFINES = {
    "brotli": {"BROTLI_DISABLE_TESTS": "ON"},
    "cmark": {"CMARK_TESTS": "OFF"},
    "json-c": {"BUILD_TESTING": "OFF", "DISABLE_WERROR": "ON"},
    "leveldb": {"LEVELDB_BUILD_TESTS": "OFF", "LEVELDB_BUILD_BENCHMARKS": "OFF"},
    "libjpeg-turbo": {"ENABLE_STATIC": "OFF", "WITH_TURBOJPEG": "OFF"},
    "yaml-cpp": {"YAML_CPP_BUILD_TESTS": "OFF"},
}


def unpack(bench, name):
    """Unpack a project as NAME/src in the bench's folder, and give that path."""
    source = bench.folder / name / "src"
    source.parent.mkdir()
    archives.unpack_top(support.debian_file(*PINS[name]), source)
    return source


def write_recipe(source, fields):
    """Write a recipe with these further fields beside an unpacked project."""
    name = source.parent.name
    recipe = {"schema": 1, "name": name, "version": 1, "sources": {name: {"path": "src"}}}
    (source.parent / "recipe.yaml").write_text(json.dumps(recipe | fields))
