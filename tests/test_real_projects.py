"""These are real CMake projects from Debian's sources, each with a short recipe."""

import json
import shutil

import pytest

from buildctl.bundle import archive
from tests import support

pytestmark = pytest.mark.slow

REAL = support.DATA / "real"
ARM = ("--arch", "aarch64")
USES = {
    "cjson": (
        "find_package(cJSON REQUIRED)\ntarget_link_libraries(use cjson)",
        "cjson/cJSON.h",
        'printf("%d", cJSON_GetArraySize(cJSON_Parse("[1, 2, 3]")));',
        "3",
    ),
    "json-c": (
        "find_package(json-c REQUIRED)\ntarget_link_libraries(use json-c::json-c)",
        "json-c/json.h",
        'printf("%s", json_object_to_json_string(json_tokener_parse("[1,2]")));',
        "[ 1, 2 ]",
    ),
    "brotli": (
        # This release's .pc files have a -R flag that gcc refuses, wherever they are installed.
        "find_library(BROTLI brotlienc REQUIRED)\nfind_path(HEADERS brotli/encode.h REQUIRED)\n"
        "target_link_libraries(use ${BROTLI})\ntarget_include_directories(use PRIVATE ${HEADERS})",
        "brotli/encode.h",
        "uint8_t in[999] = {}, out[99]; size_t size = 99;"
        'printf("%d", BrotliEncoderCompress(9, 22, BROTLI_MODE_TEXT, 999, in, &size, out));',
        "1",
    ),
    "vorbis": (
        "find_package(Vorbis REQUIRED)\ntarget_link_libraries(use Vorbis::vorbisenc)",
        "vorbis/vorbisenc.h",
        "vorbis_info info; vorbis_info_init(&info);"
        'vorbis_encode_init_vbr(&info, 2, 44100, 0.5); printf("%ld", info.rate);',
        "44100",
    ),
    "glog": (
        "find_package(glog REQUIRED)\ntarget_link_libraries(use glog::glog)",
        "glog/logging.h",
        'gflags::SetCommandLineOption("logtostdout", "1");'
        'google::InitGoogleLogging("use"); LOG(INFO) << "logged";',
        "logged",
    ),
}


@pytest.mark.parametrize("name", USES)
def test_it_builds_the_same_in_two_stores_and_a_program_that_needs_it_runs(
    name, cli, project, tmp_path
):
    recipe = shutil.copytree(REAL, project / "real") / name / "recipe.yaml"
    shutil.copytree(support.ROOT / "recipes/executorch/conan", project / "conan")
    assert len(recipe.read_text().splitlines()) < 15
    elsewhere = support.Cli(project, support.new_store(tmp_path / "another-store"))
    built = cli.build(recipe, *ARM)
    elsewhere("fetch", recipe, *ARM)
    again = elsewhere.build(
        recipe, *ARM, "--out", "other", "--offline", prefix=support.without_network()
    )
    assert again["sha256"] == built["sha256"]

    find, header, code, printed = USES[name]
    user = {
        "schema": 1,
        "name": "use",
        "version": 1,
        "sources": {"use": {"path": "src"}},
        "needs": [str(recipe)],
    }
    if conan := archive.read_manifest(built["path"]).build.recipe.conan:
        user["conan"] = {"requires": conan.requires, "index": "conan"}
    lists = support.cmake_lists("add_executable(use use.cpp)\ninstall(TARGETS use)", "C CXX")
    support.write(
        project,
        {
            "recipe.yaml": json.dumps(user),
            "src/CMakeLists.txt": f"{lists}\n{find}",
            "src/use.cpp": f"#include <stdio.h>\n#include <{header}>\nint main() {{ {code} }}",
        },
    )
    assert printed in cli("run", cli.build(".", *ARM)["path"], "--", "bin/use").stdout
