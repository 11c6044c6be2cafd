from pathlib import Path

from conan import ConanFile
from conan.tools.cmake import CMake, cmake_layout
from conan.tools.files import copy, get


class Gflags(ConanFile):
    name = "gflags"
    description = "The command line parser whose syntax ExecuTorch's runners use"
    license = "BSD-3-Clause"
    package_type = "static-library"
    settings = "os", "arch", "compiler", "build_type"
    exports_sources = "CMakeLists.txt"
    generators = "CMakeToolchain"

    def layout(self):
        cmake_layout(self)

    def source(self):
        get(self, **self.conan_data["sources"][self.version], destination="gflags", strip_root=True)

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        CMake(self).install()
        copy(
            self,
            "COPYING.txt",
            Path(self.source_folder, "gflags"),
            Path(self.package_folder, "licenses"),
        )

    def package_info(self):
        self.cpp_info.libs = ["gflags"]
        self.cpp_info.set_property("cmake_target_aliases", ["gflags"])
        if self.settings.os == "Linux":
            self.cpp_info.system_libs = ["pthread"]
