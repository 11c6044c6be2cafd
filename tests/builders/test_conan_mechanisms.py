"""ConanCenter's recipes rely on these mechanisms, which small recipes of our own use here.

Three slow tests drive the real build systems of OpenSSL, curl and Boost.
"""

import subprocess
import textwrap

import pytest

from tests import support
from tests.builders.conan_support import package, program
from tests.builders.test_conan import ANSWER, answer_of, no_remotes  # noqa: F401

_HEAD = """\
import os
from conan import ConanFile
from conan.tools.build import build_jobs, check_min_cppstd
from conan.tools.env import VirtualBuildEnv
from conan.tools.files import chdir, copy, get, save
from conan.tools.gnu import Autotools, AutotoolsDeps, AutotoolsToolchain, PkgConfigDeps

class Package(ConanFile):
    name = "{name}"
    settings = "os", "arch", "compiler", "build_type"
"""
_SOURCE = """
def source(self):
    get(self, **self.conan_data["sources"][self.version], strip_root=True)
"""


def conan_recipe(name, body, pin=None):
    """Give an index's files for a recipe, whose source may be a file of Debian's pool."""
    folder = f"index/recipes/{name}"
    files = {f"{folder}/config.yml": "versions: {'1.0': {folder: all}}"}
    body = textwrap.dedent(body)
    if pin:
        support.debian_file(*pin)
        source = f"{{url: 'mirror://debian/pool/{pin[0]}', sha256: '{pin[1]}'}}"
        files[f"{folder}/all/conandata.yml"] = f"sources: {{'1.0': {source}}}"
        body += _SOURCE
    files[f"{folder}/all/conanfile.py"] = _HEAD.format(name=name) + textwrap.indent(body, "    ")
    return files


def app(library, conan, target, code, *, cmake="", more=""):
    """Give a recipe for a C++ program that uses one target of a package."""
    lists = f"""
        find_package({library} REQUIRED)
        add_executable(app main.cc)
        target_link_libraries(app {target})
        install(TARGETS app)
        {cmake}
    """
    return program(library, conan, more=more) | {
        "app/src/CMakeLists.txt": support.cmake_lists(lists, "CXX"),
        "app/src/main.cc": "#include <cstdio>\n" + textwrap.dedent(code),
    }


def test_a_package_is_both_a_library_and_the_tool_that_its_build_module_runs(cli, project):
    """protobuf is used so. Abseil adds components that it lists only when it is packaged."""
    words = package("words", 2, cmake="add_executable(say say.c)\ninstall(TARGETS say)")
    words["index/recipes/words/all/say.c"] = """
        #include <stdio.h>
        int main(void) { puts("#define SAID 40"); }
    """
    module = """
        if(NOT TARGET words::say)
          find_program(SAY say)
          add_executable(words::say IMPORTED)
          set_target_properties(words::say PROPERTIES IMPORTED_LOCATION ${SAY})
          target_compile_features(words::core INTERFACE cxx_std_20)
        endif()
    """
    describing = f"""
                    save(self, self.package_folder + "/lib/cmake/say.cmake", {module!r})
                    save(self, self.package_folder + "/lib/components", "core")

                def validate(self):
                    from conan.tools.build import check_min_cppstd
                    check_min_cppstd(self, 17)

                def package_info(self):
                    self.cpp_info.set_property("cmake_file_name", "Words")
                    self.cpp_info.set_property("cmake_build_modules", ["lib/cmake/say.cmake"])
                    self.cpp_info.components[open("lib/components").read()].libs = ["words"]
    """
    conanfile = "index/recipes/words/all/conanfile.py"
    words[conanfile] = words[conanfile].partition("def package_info")[0] + describing
    code = """
        #include <span>
        #include "said.h"
        extern "C" int words();
        std::span<int> needs_cxx20;
        int main() { printf("%d", SAID + words()); }
    """
    generate = (
        "add_custom_command(OUTPUT said.h COMMAND words::say > said.h)\n"
        "target_sources(app PRIVATE said.h)\ninclude_directories(${CMAKE_BINARY_DIR})"
    )
    conan = "{conanfile: conanfile.txt, index: ../index}"
    support.write(project, words | app("Words", conan, "words::core", code, cmake=generate))
    requests = "[requires]\nwords/1.0\n[tool_requires]\nwords/<host_version>"
    support.write(project, {"app/conanfile.txt": requests})
    assert answer_of(cli) == "42"


@pytest.mark.slow
def test_a_tool_brings_the_tools_and_variables_that_it_needs(cli, project):
    """libcurl needs libtool, which needs automake, which needs autoconf and m4."""
    tool = """
        package_type = "application"
        {requires}

        def package(self):
            script = os.path.join(self.package_folder, "bin", self.name)
            save(self, script, "#!/usr/bin/env perl\\nuse File::Temp;\\n" + {code!r})
            os.chmod(script, 0o755)

        def package_info(self):
            script = os.path.join(self.package_folder, "bin", self.name)
            self.runenv_info.define_path(self.name.upper(), script)
    """
    inner = tool.format(requires="", code="print 21")
    outer = tool.format(requires='requires = "inner/1.0"', code="print `inner` + `$ENV{INNER}`")
    ask = """
        execute_process(COMMAND outer OUTPUT_VARIABLE said COMMAND_ERROR_IS_FATAL ANY)
        target_compile_definitions(answer PRIVATE SAID=${said})
    """
    files = package("answer", "SAID", attributes='tool_requires = "outer/1.0"', cmake=ask)
    files |= conan_recipe("inner", inner) | conan_recipe("outer", outer)
    support.write(project, files | program("answer", ANSWER))
    assert answer_of(cli) == "42"


@pytest.mark.slow
def test_openssl_is_configured_by_perl_with_conans_flags(cli, project):
    pin = (
        "main/o/openssl/openssl_3.0.20.orig.tar.gz",
        "c80a01dfc70ece4dc21168932c37739042d404d46ccc81a5986dd75314ecda6f",
    )
    body = """
        generators = "AutotoolsToolchain"

        def build(self):
            self.run("perl ./Configure linux-aarch64 no-shared no-tests no-deprecated -O0 -fPIC")
            self.run(f"make -j{build_jobs(self)} build_generated")
            self.run(f"make -j{build_jobs(self)} libcrypto.a")

        def package(self):
            copy(self, "libcrypto.a", self.build_folder, self.package_folder + "/lib")
            copy(self, "include/openssl/*.h", self.build_folder, self.package_folder)

        def package_info(self):
            self.cpp_info.set_property("cmake_file_name", "OpenSSL")
            self.cpp_info.set_property("cmake_find_mode", "both")
            crypto = self.cpp_info.components["crypto"]
            crypto.set_property("cmake_target_name", "OpenSSL::Crypto")
            crypto.libs = ["crypto"]
            crypto.system_libs = ["dl", "rt", "pthread"]
    """
    code = """
        #include <openssl/sha.h>
        int main() { printf("%02x", *SHA256((const unsigned char *)"abc", 3, nullptr)); }
    """
    conan = "{requires: ['openssl/[*]'], index: ../index}"
    support.write(project, conan_recipe("openssl", body, pin))
    support.write(project, app("OpenSSL", conan, "OpenSSL::Crypto", code))
    assert answer_of(cli) == "ba"


@pytest.mark.slow
def test_curl_is_cross_compiled_by_autoconf_and_libtool(cli, project):
    pin = (
        "main/c/curl/curl_7.88.1.orig.tar.gz",
        "cdb38b72e36bc5d33d5b8810f8018ece1baa29a8f215b4495e495ded82bbf3c7",
    )
    body = """
        generators = "AutotoolsToolchain", "AutotoolsDeps", "PkgConfigDeps"

        def build(self):
            Autotools(self).configure(args=["--without-ssl", "--disable-static"])
            Autotools(self).make(args=["-C", "lib"])

        def package(self):
            for folder in ("lib", "include"):
                Autotools(self).install(args=["-C", folder])

        def package_info(self):
            self.cpp_info.set_property("cmake_file_name", "CURL")
            self.cpp_info.set_property("cmake_target_name", "CURL::libcurl")
            self.cpp_info.libs = ["curl"]
    """
    code = """
        #include <curl/curl.h>
        int main() { printf("%s", curl_easy_escape(curl_easy_init(), "a b", 0)); }
    """
    conan = "{requires: ['libcurl/[*]'], index: ../index}"
    support.write(project, conan_recipe("libcurl", body, pin))
    support.write(project, app("CURL", conan, "CURL::libcurl", code))
    assert answer_of(cli) == "a%20b"


@pytest.mark.slow
def test_boosts_b2_is_built_for_this_machine_and_then_cross_compiles(cli, project):
    """With clang, b2 adds a --target of its own."""
    release = support.debian_file(
        "main/b/boost1.81/boost1.81_1.81.0.orig.tar.xz",
        "449afecf5ef98edc0a46826cde6af98d1fb95c2e92962fa8c9e3eb1e8a2928ec",
    )
    b2 = """
        package_type = "application"
        exports_sources = "tools/*"

        def build(self):
            with chdir(self, "tools/build/src/engine"):
                self.run("bison -y -d -o jamgram.cpp jamgram.y")
                self.run("./build.sh --cxxflags=-g0 --debug")

        def package(self):
            copy(self, "*", self.build_folder + "/tools/build", self.package_folder)

        def package_info(self):
            self.cpp_info.bindirs = ["src/engine"]
            self.buildenv_info.define_path("BOOST_BUILD_PATH", self.package_folder)
    """
    library = """
        tool_requires = "b2/1.0"

        def build(self):
            compiler = self.conf.get("tools.build:compiler_executables")["cpp"]
            archiver = VirtualBuildEnv(self).vars()["AR"]
            flags = " ".join(self.conf.get("tools.build:cxxflags"))
            toolset = f'{self.settings.compiler} : : "{compiler}"'
            text = f'using {toolset} : <archiver>"{archiver}" <cxxflags>"{flags}" ;'
            save(self, "user.jam", text)
            save(self, "Jamroot", "lib answer : answer.cpp ;")
            save(self, "answer.cpp", '#include <string>\\nint answer() { return std::stoi("42"); }')
            self.run(
                f"b2 -q -j{build_jobs(self)} --user-config=user.jam link=static cxxflags=-fPIC"
                f" toolset={self.settings.compiler} target-os=linux architecture=arm"
                " address-model=64"
            )

        def package(self):
            copy(self, "*.a", self.build_folder, self.package_folder + "/lib", keep_path=False)

        def package_info(self):
            self.cpp_info.includedirs = []
            self.cpp_info.libs = ["answer"]
    """
    code = 'int answer();\nint main() { printf("%d", answer()); }'
    support.write(project, conan_recipe("b2", b2) | conan_recipe("answer", library))
    # Debian's copy of b2 lacks its generated parser.
    more = "compiler: clang\n            packages: {conda: [bison]}"
    support.write(project, app("answer", ANSWER, "answer::answer", code, more=more))
    only_b2 = ["--strip-components=1", "--wildcards", "--no-wildcards-match-slash"]
    only_b2.append("*/tools/build/src")
    subprocess.run(
        ["tar", "-xf", release, *only_b2], cwd=project / "index/recipes/b2/all", check=True
    )
    assert answer_of(cli) == "42"
