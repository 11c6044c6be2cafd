"""These helpers give small conan packages, a program that uses them, and a real conan_server."""

import os
import subprocess
import sys
from contextlib import contextmanager

from buildctl.core import archives
from buildctl.inputs import pypi
from buildctl.recipe.step import PypiFile
from tests import support

SERVER = [
    PypiFile(
        "conan-server",
        "conan_server-2.33.0-py3-none-any.whl",
        "8d8abf575e8bf82763f3caf4c1a75d37d8421b8d7cf3d7d3a1569d660e4e4e19",
    ),
    PypiFile(
        "bottle",
        "bottle-0.13.5-py2.py3-none-any.whl",
        "34b4b21ca35a387d7870a5d05550620eb4eedc19210b8746040f809358f7ffa8",
    ),
    PypiFile(
        "pluginbase",
        "pluginbase-1.0.1.tar.gz",
        "ff6c33a98fce232e9c73841d787a643de574937069f0d18147028d70d7dee287",
    ),
    PypiFile(
        "pyjwt",
        "pyjwt-2.15.1-py3-none-any.whl",
        "42d59d631f7768a1028a64c7ff581a9bf7519804daf91fc5b6c56e30eec5e193",
    ),
]
PASSWORD = "correct-horse-battery"


def package(name, returns, *, attributes="", uses="", cmake=""):
    """Give an index's files for a C library with `int NAME(void)`, which `uses` another."""
    return {
        f"index/recipes/{name}/config.yml": "versions: {'1.0': {folder: all}}",
        f"index/recipes/{name}/all/conanfile.py": f"""
            from conan import ConanFile
            from conan.tools.cmake import CMake, cmake_layout
            from conan.tools.files import get, save

            class Package(ConanFile):
                name = "{name}"
                license = "MIT"
                settings = "os", "arch", "compiler", "build_type"
                options = {{"shared": [True, False], "fPIC": [True, False]}}
                default_options = {{"shared": False, "fPIC": True}}
                exports_sources = "CMakeLists.txt", "*.c", "*.h"
                generators = "CMakeToolchain", "CMakeDeps"
                {f'requires = "{uses}/[>=1]"' if uses else ""}
                {attributes}

                def layout(self):
                    cmake_layout(self)

                def build(self):
                    CMake(self).configure()
                    CMake(self).build()

                def package(self):
                    CMake(self).install()
                    save(self, self.package_folder + "/licenses/LICENSE", "the licence of {name}")

                def package_info(self):
                    self.cpp_info.libs = ["{name}"]
        """,
        f"index/recipes/{name}/all/CMakeLists.txt": f"""
            cmake_minimum_required(VERSION 3.0)
            project({name} C)
            add_library({name} {name}.c)
            {f"find_package({uses} REQUIRED)" if uses else ""}
            {f"target_link_libraries({name} {uses}::{uses})" if uses else ""}
            install(TARGETS {name})
            install(FILES {name}.h TYPE INCLUDE)
            {cmake}
        """,
        f"index/recipes/{name}/all/{name}.h": f"""
            int {name}(void);
            static inline const char *{name}_file(void) {{ return __FILE__; }}
        """,
        f"index/recipes/{name}/all/{name}.c": f"""
            {f"#include <{uses}.h>" if uses else ""}
            {f"const char *{name}_uses(void) {{ return {uses}_file(); }}" if uses else ""}
            const char *{name}_source = __FILE__;
            int {name}(void) {{ return {returns}; }}
        """,
    }


def program(library, conan, *, name="app", more=""):
    """Give a recipe in the folder `name`, whose program prints what the library returns."""
    return {
        f"{name}/recipe.yaml": f"""
            schema: 1
            name: {name}
            version: 1
            sources:
              app: {{path: src}}
            conan: {conan}
            {more}
        """,
        f"{name}/src/CMakeLists.txt": f"""
            cmake_minimum_required(VERSION 3.20)
            project(app C)
            find_package({library} REQUIRED)
            add_executable(app main.c)
            target_link_libraries(app {library}::{library})
            install(TARGETS app)
        """,
        f"{name}/src/main.c": f"""
            #include <stdio.h>
            #include <{library}.h>
            int main(void) {{ printf("%d", {library}()); fputs({library}_file(), stderr); }}
        """,
    }


def conan(home, *arguments):
    """Run the user's own conan."""
    command = [sys.executable, "-m", "conans.conan", *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | {"CONAN_HOME": str(home)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@contextmanager
def server(folder):
    """Yield the address of a conan_server on loopback that lets only `alice` in."""
    for pin in SERVER:
        unpack = archives.unpack if pin.file.endswith(".whl") else archives.unpack_top
        unpack(pypi.fetch(support.shared_context(), pin), folder / "code" / pin.project)
    settings = f"""
        [server]
        jwt_secret: {"j" * 40}
        jwt_expire_minutes: 120
        ssl_enabled: False
        port: 9300
        public_port:
        host_name: 127.0.0.1
        authorize_timeout: 1800
        disk_storage_path: ./data
        disk_authorize_timeout: 1800
        updown_secret: {"u" * 40}
        [write_permissions]
        */*@*/*: alice
        [read_permissions]
        */*@*/*: alice
        [users]
        alice: {PASSWORD}
    """
    # The server's own launcher would listen on every interface.
    launcher = """
        import contextlib, sys, wsgiref.simple_server
        with contextlib.redirect_stdout(sys.stderr):
            from conans.server.server_launcher import app
        server = wsgiref.simple_server.make_server("127.0.0.1", 0, app)
        print(server.server_port, flush=True)
        server.serve_forever()
    """
    support.write(folder, {"server.conf": settings, "launch.py": launcher})
    env = {
        "CONAN_SERVER_HOME": str(folder),
        "PYTHONPATH": ":".join(map(str, (folder / "code").iterdir())),
    }
    command = [sys.executable, folder / "launch.py"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, env=os.environ | env, stdout=subprocess.PIPE, stderr=log, text=True
        ) as running,
    ):
        try:
            port = running.stdout.readline().strip()
            assert port, (folder / "log").read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            running.kill()
