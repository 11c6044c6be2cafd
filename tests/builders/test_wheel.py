"""A scikit-build-core project becomes a wheel that a real Python for the device imports."""

import shutil
import subprocess
import zipfile

import pytest
import typing_extensions

from buildctl.bundle import archive
from buildctl.core.errors import UsageError
from buildctl.inputs import conda, python
from buildctl.inputs.lock import Lock
from buildctl.recipe import catalog
from buildctl.recipe.model import Wheel
from tests import manual, support
from tests.builders.toolchain_support import prebuild

ARM = ("--arch", "aarch64")
LOCK = support.DATA / "wheel" / "buildctl.lock"
DEVICE_PYTHON = ["python 3.11.* *_cpython"]
PROJECT = {
    "recipe.yaml": """
        schema: 1
        name: greeter
        version: 1.0
        sources:
          greeter: {path: src}
        wheel: {python: 3.11}
        cmake:
          build-type: RelWithDebInfo
          defines: {GREETING: "hello, it's"}
    """,
    "src/pyproject.toml": """
        [build-system]
        requires = ["scikit-build-core"]
        build-backend = "scikit_build_core.build"

        [project]
        name = "greeter"
        version = "1.0"
    """,
    "src/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(greeter CXX)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        add_library(words SHARED words.cpp)
        target_compile_definitions(words PRIVATE "GREETING=\\"${GREETING}\\"")
        python_add_library(greeter MODULE WITH_SOABI greeter.cpp)
        target_link_libraries(greeter PRIVATE words)
        install(TARGETS greeter DESTINATION .)
    """,
    # to_chars for a double is in no libstdc++ as old as the platform's.
    "src/words.cpp": """
        #include <charconv>
        #include <string>
        std::string words() {
          char digits[32];
          return GREETING " " + std::string(digits, std::to_chars(digits, digits + 32, 1.5).ptr);
        }
    """,
    "src/greeter.cpp": """
        #include <Python.h>
        #include <string>
        std::string words();
        static PyObject *greet(PyObject *, PyObject *) {
          return PyUnicode_FromString(words().c_str());
        }
        static PyMethodDef methods[] = {{"greet", greet, METH_NOARGS, __FILE__}, {}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "greeter", nullptr, -1, methods};
        PyMODINIT_FUNC PyInit_greeter() { return PyModule_Create(&module); }
    """,
}


@pytest.fixture(autouse=True)
def pinned(project):
    support.write(project, {"buildctl.lock": LOCK.read_bytes()})


def wheel_in(bundle, folder):
    archive.unpack(bundle, folder)
    (found,) = folder.glob("wheels/*.whl")
    return found


def on_arm(code, *folders):
    """Run a real aarch64 Python under qemu, on the platform's oldest C library and CPU."""
    context = support.shared_context()
    lock = Lock(context, LOCK)
    prefix = conda.install(context, conda.pin(lock, DEVICE_PYTHON, "aarch64"), "Python")
    qemu = conda.install(context, conda.pin(lock, conda.emulator_specs("aarch64")), "qemu")
    command = [qemu / "bin/qemu-execve-aarch64", "-cpu", "cortex-a53"]
    command += ["-L", qemu / "aarch64-conda-linux-gnu/sysroot"]
    # A device has a libgcc_s, and the sysroot does not.
    command += ["-E", f"LD_LIBRARY_PATH={prefix / 'lib'}"]
    command += [prefix / "bin/python3.11", "-B", "-c", code]
    env = {"PYTHONPATH": ":".join(map(str, folders))}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_wheel_is_tagged_for_arm_imports_there_and_is_the_same_from_any_store(
    cli, project, tmp_path
):
    support.write(project, PROJECT)
    elsewhere = support.Cli(project, support.new_store(tmp_path / "another störe"))
    elsewhere("fetch", ".", *ARM)

    first = cli.build(".", *ARM)
    arguments = (".", *ARM, "--out", tmp_path / "other")
    second = elsewhere.build(*arguments, env={"TZ": "Asia/Tokyo"}, prefix=support.without_network())

    assert first["sha256"] == second["sha256"]
    built = wheel_in(first["path"], tmp_path / "bundle")
    assert built.match("greeter-1.0-cp311-cp311-*manylinux_2_*_aarch64.whl")
    zipfile.ZipFile(built).extractall(tmp_path / "site")
    assert (tmp_path / "site/greeter.cpython-311-aarch64-linux-gnu.so").exists()
    code = "import greeter, platform; print(greeter.greet(), platform.machine())"
    assert on_arm(code, tmp_path / "site") == "hello, it's 1.5 aarch64"


def test_a_wheel_from_clang_imports_on_arm(cli, project, tmp_path):
    words = PROJECT["src/words.cpp"].replace("GREETING", '"from " __VERSION__')
    support.write(project, PROJECT | {"src/words.cpp": words})
    bundle = cli.build(".", *ARM, "--compiler", "clang")["path"]
    zipfile.ZipFile(wheel_in(bundle, tmp_path / "bundle")).extractall(tmp_path / "site")
    assert "from Clang 23" in on_arm("import greeter; print(greeter.greet())", tmp_path / "site")


def test_a_wheel_holds_the_library_that_the_linker_used(cli, project, tmp_path):
    for kind in ("debug", "release"):
        source = f'const char *v(void) {{ return "the {kind} copy"; }}'
        prebuild(project / f"src/{kind}/libv.so", source)
    rules = """
        file(COPY debug release DESTINATION .)
        file(WRITE m.c "char *v(void); char *f(void) { return v() ?: \\"${GREETING}\\"; }")
        add_library(m MODULE m.c)
        target_link_libraries(m ${CMAKE_BINARY_DIR}/release/libv.so)
        install(TARGETS m DESTINATION .)
    """
    support.write(project, PROJECT | {"src/CMakeLists.txt": support.cmake_lists(rules)})
    with zipfile.ZipFile(wheel_in(cli.build(".", *ARM)["path"], tmp_path / "bundle")) as wheel:
        (name,) = [name for name in wheel.namelist() if "/libv-" in name]
        assert b"the release copy" in wheel.read(name)


def test_a_module_named_for_the_build_machine_is_refused(cli, project):
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(greeter C)
        file(WRITE m.c "const char *greeting = \\"${GREETING}\\";")
        add_library(m MODULE m.c)
        install(FILES $<TARGET_FILE:m> DESTINATION . RENAME m.cpython-311-x86_64-linux-gnu.so)
    """
    support.write(project, PROJECT | {"src/CMakeLists.txt": lists})
    assert "is named for x86_64" in cli("build", ".", *ARM, status=1).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["scikit-build-core"]', '["scikit-build-core", "cython>=3"]', 'pypi: ["cython>=3"]'),
        ("scikit_build_core.build", "setuptools.build_meta", "only scikit-build-core"),
        ("[build-system]", "[build-sistem]", "usable [build-system]"),
    ],
)
def test_a_project_that_cannot_be_built_is_refused_before_compiling(
    cli, project, old, new, message
):
    support.write(
        project, PROJECT | {"src/pyproject.toml": PROJECT["src/pyproject.toml"].replace(old, new)}
    )
    assert message in cli("build", ".", *ARM, status=2).stderr


@pytest.mark.parametrize(
    ("version", "platform"), [("3.11", "android-aarch64"), ("2.7", "linux-aarch64")]
)
def test_what_has_no_wheels_is_refused(context, version, platform):
    loaded = catalog.load_platform(platform, support.ROOT)
    with pytest.raises(UsageError):
        python.pin(Lock(context), Wheel(python=version), loaded)


@pytest.mark.slow
def test_apache_tvm_ffi_imports_on_arm(cli, project, tmp_path):
    support.write(project, {"recipe.yaml": manual.blocks("docs/wheels.md", "yaml")[0]})
    cli("fetch", ".", *ARM)
    bundle = cli.build(".", *ARM, "--offline", prefix=support.without_network())["path"]
    built = wheel_in(bundle, tmp_path / "bundle")
    assert "no errors" in manual.follow(cli, "docs/wheels.md")

    zipfile.ZipFile(built).extractall(tmp_path / "site")
    shutil.copy(typing_extensions.__file__, tmp_path / "site")
    code = "import tvm_ffi; add = tvm_ffi.convert(lambda a, b: a + b);"
    code += " print(add(40, 2), list(tvm_ffi.Array([1, 2])))"
    assert on_arm(code, tmp_path / "site") == "42 [1, 2]"
