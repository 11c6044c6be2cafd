"""These small projects are built in the sandbox, in containers and on workers."""

from buildctl.bundle import archive, debug
from tests import support

ARM = ("--arch", "aarch64")
SECRET = "correct-horse-battery-staple"

FIXED_WORLD = {
    "world/recipe.yaml": support.recipe("world", ""),
    "world/src/CMakeLists.txt": support.cmake_lists("""
        cmake_host_system_information(RESULT host QUERY HOSTNAME)
        file(STRINGS /etc/os-release system LIMIT_COUNT 1)
        set(script "echo $(id -un) $(id -gn) $(umask) $(pwd -P) $(md5sum /proc/cpuinfo)")
        execute_process(COMMAND sh -c "${script}"
                        OUTPUT_VARIABLE shell OUTPUT_STRIP_TRAILING_WHITESPACE)
        file(REAL_PATH ${CMAKE_SOURCE_DIR} source)
        file(REAL_PATH ${CMAKE_ROOT} modules)
        set(facts "${source} $ENV{USER}@${host} ${system} ${shell} ${modules} ${CMAKE_C_COMPILER}")
        file(WRITE ${CMAKE_BINARY_DIR}/facts.h "#define FACTS \\"${facts}\\"")
        add_executable(world main.c)
        target_include_directories(world PRIVATE ${CMAKE_BINARY_DIR})
        install(TARGETS world)
    """),
    "world/src/main.c": """
        #include <stdio.h>
        #include "facts.h"
        int main(void) { puts(FACTS " " __FILE__); }
    """,
}
"""This program holds its source folder, its builder's name and its machine's name."""
FIXED_FACTS = b"/buildctl/src/world builder@buildctl NAME=Linux builder builder 0022 /buildctl "

WARNING = {
    "recipe.yaml": support.recipe("hello", "cmake: {build-type: RelWithDebInfo}"),
    "src/CMakeLists.txt": support.HELLO["src/CMakeLists.txt"],
    "src/main.c": "#warning on purpose\nint main(void) {}",
}
"""This program has a debug file and one compiler warning."""


def one_file(cmake="", recipe=""):
    """Return a project whose bundle has one file, `out`, for which nothing is compiled."""
    lists = support.cmake_lists(
        "file(WRITE ${CMAKE_BINARY_DIR}/out hello)\n"
        f"{cmake}\n"
        "install(FILES ${CMAKE_BINARY_DIR}/out TYPE DATA)",
        "NONE",
    )
    head = "schema: 1\nname: hello\nversion: 1\nsources: {hello: {path: src}}\n"
    return {"recipe.yaml": head + recipe, "src/CMakeLists.txt": lists}


def with_secret(then=""):
    """Return a project that writes down how long its private variable is."""
    cmake = 'string(LENGTH "$ENV{TOKEN}" length)\nfile(WRITE ${CMAKE_BINARY_DIR}/out ${length})\n'
    return one_file(cmake + then, f"environment: {{TOKEN: {SECRET}}}")


def files_with_secret(*folders):
    """Return the files below the folders that hold the private variable's value."""
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path for path in paths if SECRET.encode() in path.read_bytes()]


def debug_file(folder):
    """Return the content of the debug file beside the one bundle in a folder."""
    (bundle,) = folder.glob("*.tar.zst")
    return debug.path_of(bundle).read_bytes()


def file_of(bundle, folder, name="share/out"):
    """Unpack a bundle into a new folder, and return one of its files."""
    archive.unpack(bundle["path"], folder)
    return folder / name
