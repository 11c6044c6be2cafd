"""This module says how a build can get a package or a header that it lacks."""

import re

# Each of ConanCenter's recipes stands here with its names in `find_package`, and with its
# headers or their folders.
_CONAN_CENTER = {
    "abseil": "absl absl/",
    "boost": "Boost boost/",
    "bzip2": "BZip2 bzlib.h",
    "cpuinfo": "cpuinfo cpuinfo.h",
    "eigen": "Eigen3 Eigen/",
    "expat": "EXPAT expat.h",
    "flatbuffers": "FlatBuffers flatbuffers/",
    "fmt": "fmt fmt/",
    "gflags": "gflags gflags/",
    "glog": "glog glog/",
    "gtest": "GTest gtest/ gmock/",
    "libcurl": "CURL curl/",
    "libjpeg": "JPEG jpeglib.h",
    "libpng": "PNG png.h",
    "libxml2": "LibXml2 libxml/",
    "lz4": "lz4 lz4.h",
    "nlohmann_json": "nlohmann_json nlohmann/",
    "openblas": "OpenBLAS cblas.h",
    "opencv": "OpenCV opencv2/",
    "openssl": "OpenSSL openssl/",
    "protobuf": "Protobuf google/protobuf/",
    "re2": "re2 re2/",
    "spdlog": "spdlog spdlog/",
    "sqlite3": "SQLite3 sqlite3.h",
    "xz_utils": "LibLZMA lzma.h",
    "yaml-cpp": "yaml-cpp yaml-cpp/",
    "zlib": "ZLIB zlib.h",
    "zstd": "zstd zstd.h",
}
# These packages are programs, and stand here with their names in conda-forge.
_PROGRAMS = {
    "bison": "bison",
    "doxygen": "doxygen",
    "flex": "flex",
    "gettext": "gettext",
    "java": "openjdk",
    "ruby": "ruby",
    "swig": "swig",
}
_PYTHON = re.compile(r"(?i)python(\.h|[23]?|libs)|pybind11|nanobind")
_PYTHON_REMEDY = "Python's headers are there only for a recipe with `wheel`"


def how_to_get(package: str) -> str:
    """Return what to add to a recipe so that `find_package` finds a package."""
    if package.lower() in _PROGRAMS:
        return f"add `packages: {{conda: [{_PROGRAMS[package.lower()]}]}}`"
    if _PYTHON.fullmatch(package):
        return _PYTHON_REMEDY
    if package.upper() in ("BLAS", "LAPACK"):
        package = "OpenBLAS"
    name = package.lower()
    own = f"write a recipe for it with `buildctl new recipes/{name} --from ADDRESS`"
    own += f" and add `needs: [{name}]`"
    if name == "protobuf":
        own += "; protoc must run here, so it also needs a recipe under `tools`"
    for recipe, names in _CONAN_CENTER.items():
        if name in names.lower().split():
            return f"add `conan: {{requires: ['{recipe}/[*]']}}`, or {own}"
    return f"{own}, or name it under `conan.requires` if ConanCenter has it"


def owner_of(header: str) -> str:
    """Return the package that has a well-known header, or nothing."""
    if header == "Python.h":
        return "Python"
    for names in _CONAN_CENTER.values():
        package, *headers = names.split()
        for known in headers:
            if header == known or (known.endswith("/") and header.startswith(known)):
                return package
    return ""
