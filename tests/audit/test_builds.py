"""Projects that compile and link, but whose bundle would not work. Each remedy is followed."""

import struct

import pytest

from tests import support
from tests.audit import real_loader

OPENS_THE_PLUGIN = """
    #include <dlfcn.h>
    #include <stdio.h>
    int main(void) {
        if (!dlopen("libplugin.so", RTLD_NOW)) { puts(dlerror()); return 1; }
    }
"""
WITH_A_PLUGIN = """
    add_executable(app main.c)
    target_link_libraries(app dl)
    add_library(plugin SHARED plugin.c)
    install(TARGETS app plugin)
"""
APP = "add_executable(app main.c)\ninstall(TARGETS app)\n"


def write_project(project, lists, sources, recipe="", languages="C"):
    files = {f"src/{name}": text for name, text in sources.items()}
    files["src/CMakeLists.txt"] = support.cmake_lists(lists, languages)
    support.write(project, files | {"recipe.yaml": support.recipe("sample", recipe)})


def refusal(cli):
    return cli("build", "--arch=aarch64", status=1).stderr


def sound_bundle(cli):
    """Build a bundle in which neither the audit nor the real loader finds fault."""
    bundle = cli.build("--arch=aarch64")["path"]
    assert cli.json("audit", bundle)["findings"] == []
    verdicts = real_loader.compare(bundle)
    assert verdicts.files and verdicts.failures == {}
    return bundle


def test_a_plugin_that_does_not_link_its_sibling(cli, project):
    lists = WITH_A_PLUGIN + "add_library(core SHARED core.c)\ninstall(TARGETS core)\n"
    sources = {
        "main.c": OPENS_THE_PLUGIN,
        "plugin.c": "int core(void); int plugin(void) { return core(); }",
        "core.c": "int core(void) { return 1; }",
    }
    write_project(project, lists, sources)
    assert "lib/libplugin.so needs core from lib/libcore.so" in refusal(cli)
    write_project(project, lists + "target_link_libraries(plugin core)", sources)
    cli("run", sound_bundle(cli), "--", "app")


def test_a_library_for_a_host_that_the_recipe_declares(cli, project):
    lists = "add_library(g SHARED g.c)\ninstall(TARGETS g)"
    sources = {"g.c": "int f(void); int g(void) { return f(); }"}
    write_project(project, lists, sources)
    assert "lib/libg.so needs f, which neither" in refusal(cli)
    write_project(project, lists, sources, "device: {symbols: f}")
    sound_bundle(cli)


def test_small_pages(cli, project):
    lists = APP + "target_link_options(app PRIVATE -Wl,-z,max-page-size=%d)"
    sources = {"main.c": "int main(void) { return 0; }"}
    write_project(project, lists % 4096, sources)
    assert "link it with -Wl,-z,max-page-size=65536" in refusal(cli)
    board = "schema: 1\nextends: linux-aarch64\npage-size: 4096"
    support.write(project, {"toolchains/board.yaml": board})
    cli.build("--platform=board")
    write_project(project, lists % 65536, sources)
    sound_bundle(cli)


def test_a_data_file_that_is_looked_for_below_the_install_prefix(cli, project):
    lists = """
        include(GNUInstallDirs)
        add_compile_definitions(DATA="${CMAKE_INSTALL_FULL_DATADIR}/a.txt")
        install(FILES a.txt TYPE DATA)
    """
    main = '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { return !fopen(%s, "r"); }'
    write_project(project, lists + APP, {"main.c": main % "DATA", "a.txt": "text"})
    bundle = cli.build("--arch=aarch64")["path"]
    [finding] = cli.json("audit", bundle)["findings"]
    assert finding["cause"].startswith("looks for /usr/local/share/a.txt")
    assert "`$(bundle)/share/a.txt`" in finding["remedy"]
    cli("run", bundle, "--", "app", status=1)

    recipe = "device: {environment: {DATA: $(bundle)/share/a.txt}}"
    write_project(project, lists + APP, {"main.c": main % 'getenv("DATA")'}, recipe)
    cli("run", sound_bundle(cli), "--", "app")


def cortex_m_firmware():
    """Return the smallest ELF file for a 32-bit Arm core: a header, a segment and a loop."""
    identity = b"\x7fELF\1\1\1" + bytes(9)
    header = struct.pack("<HHIIIIIHHHHHH", 2, 40, 1, 85, 52, 0, 0x5000200, 52, 32, 1, 40, 0, 0)
    segment = struct.pack("<8I", 1, 0, 0, 0, 86, 86, 5, 4)
    return identity + header + segment + b"\xfe\xe7"


def test_firmware_for_a_coprocessor(cli, project):
    lists = APP + "install(FILES m4.elf DESTINATION lib/firmware)"
    sources = {"main.c": "int main(void) { return 0; }", "m4.elf": cortex_m_firmware()}
    write_project(project, lists, sources)
    assert "under `checks.firmware`" in refusal(cli)
    write_project(project, lists, sources, "checks: {firmware: [lib/firmware/*.elf]}")
    sound_bundle(cli)


@pytest.mark.slow
def test_an_abi3_wheel_with_a_module_for_one_python(cli, project):
    lists = """
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module %s)
        python_add_library(tiny MODULE tiny.c WITH_SOABI %s)
        install(TARGETS tiny DESTINATION .)
    """
    module = """
        #include <Python.h>
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny"};
        PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&definition); }
    """
    plain = """
        [build-system]
        requires = ["scikit-build-core"]
        build-backend = "scikit_build_core.build"
        [project]
        name = "tiny"
        version = "1.0"
    """
    abi3 = plain + '    [tool.scikit-build]\n        wheel.py-api = "cp311"'
    recipe = "wheel: {python: 3.11}"
    write_project(project, lists % ("", ""), {"tiny.c": module, "pyproject.toml": abi3}, recipe)
    assert "is named for Python 3.11 alone" in refusal(cli)

    write_project(project, lists % ("Development.SABIModule", "USE_SABI 3.11"), {}, recipe)
    assert cli.json("audit", cli.build("--arch=aarch64")["path"])["findings"] == []
    write_project(project, lists % ("", ""), {"pyproject.toml": plain}, recipe)
    assert cli.json("audit", cli.build("--arch=aarch64")["path"])["findings"] == []
