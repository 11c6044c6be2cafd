"""Packages from the real ConanCenter, built for Arm and run under qemu."""

import re

import pytest

from tests import support

pytestmark = pytest.mark.upstream


@pytest.mark.parametrize(
    ("reference", "package", "target", "header", "version"),
    [
        ("zlib/1.3.1", "ZLIB", "ZLIB::ZLIB", "zlib.h", "zlibVersion()"),
        ("fmt/[>=11 <12]", "fmt", "fmt::fmt", "fmt/format.h", 'fmt::format("{}.0", 11).c_str()'),
        ("openssl/[>=3 <4]", "OpenSSL", "OpenSSL::SSL", "openssl/crypto.h", "OpenSSL_version(0)"),
        ("libcurl/[>=8 <9]", "CURL", "CURL::libcurl", "curl/curl.h", "curl_version()"),
    ],
    ids=["zlib", "fmt", "openssl", "libcurl"],
)
def test_a_package_builds_and_runs(
    cli, project, tmp_path, reference, package, target, header, version
):
    rules = f"""
        find_package({package} CONFIG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app {target})
        install(TARGETS app)
    """
    program = f"""
        #include <cstdio>
        #include <{header}>
        int main() {{ std::puts({version}); }}
    """
    files = {
        "recipe.yaml": support.recipe("app", f'conan: {{requires: ["{reference}"]}}'),
        "src/CMakeLists.txt": support.cmake_lists(rules, "CXX"),
        "src/main.cpp": program,
    }
    support.write(project, files)
    # Someone who has never run conan gets ConanCenter.
    bundle = cli.build(".", "--arch=aarch64", env={"CONAN_HOME": str(tmp_path / "conan")})
    printed = cli("run", bundle["path"], "--on=qemu", "--", "bin/app").stdout
    assert re.search(r"\d+\.\d+", printed)
