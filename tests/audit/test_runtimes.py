"""Static TLS and the C++ runtime are shared by a process. Each remedy is tried on the loader."""

import shutil

import pytest

from buildctl.recipe.device import Device
from tests.audit import real_loader, samples
from tests.audit.samples import audited, brief, host, library, module, program, runpath, static_tls

BESIDE = runpath("$ORIGIN")
HIDDEN_RUNTIME = ["-static-libstdc++", "-Wl,--exclude-libs,ALL"]


def cxx_library(out, *flags, source):
    return samples.cxx_program(
        out, "-shared", "-fPIC", f"-Wl,-soname,{out.name}", *flags, source=source
    )


@pytest.mark.parametrize(("size", "loads"), [(1600, True), (1800, False)])
@pytest.mark.parametrize("linkage", ["", "static"])
def test_dlopen_has_little_room_for_static_tls(tree, size, loads, linkage):
    module(tree / "plugin.so", source=f"{linkage} {static_tls(size)}")
    expected = [] if loads else [("error", "static-tls", "plugin.so")]
    assert brief(audited(tree)) == expected
    assert (real_loader.failures(tree) == {}) == loads


def test_static_tls_adds_up_and_counts_for_the_file_that_defines_it(tree):
    owner = library(tree / "libowner.so", source="__thread char other[1000];")
    source = f"""
        extern __thread char other[] __attribute__((tls_model("initial-exec")));
        int g(void) {{ return other[1]; }}
        {static_tls(1000)}
    """
    module(tree / "plugin.so", owner, BESIDE, source=source)
    [finding] = audited(tree)
    assert finding.cause.startswith("needs 2,000 bytes of static TLS")
    assert "static TLS" in real_loader.failures(tree)["plugin.so"]


def test_the_remedies_for_static_tls(tree):
    pool = library(tree / "libpool.so", source=static_tls(8192))
    assert brief(audited(tree)) == [("warning", "static-tls", "libpool.so")]
    host(tree / "main", "libpool.so")
    assert brief(audited(tree)) == [("error", "static-tls", "libpool.so")]

    host(tree / "main", "libpool.so", pool, BESIDE)
    assert audited(tree) == []
    assert real_loader.run(tree / "main").returncode == 0

    host(tree / "main", "libpool.so", BESIDE)
    library(tree / "libpool.so", source=static_tls(8192).replace("initial-exec", "global-dynamic"))
    assert audited(tree) == []
    assert real_loader.run(tree / "main").returncode == 0


def test_a_library_that_needs_a_newer_libstdcxx_than_its_host_has_loaded(tree, tmp_path):
    source = '#include <iostream>\nvoid greet() { std::cout << "hello"; }'
    old_host = host(tmp_path / "host", "", "-lstdc++")
    plugin = cxx_library(tree / "lib/libv.so", BESIDE, source=source)
    shutil.copy(samples.system_libraries()[-1] / "libstdc++.so.6", tree / "lib")
    assert brief(audited(tree)) == [("warning", "host-runtime", "lib/libv.so")]
    complaint, _ = real_loader.load(old_host, plugin)
    assert "GLIBCXX_3.4.32" in complaint

    assert audited(tree, device=Device(environment={"LD_LIBRARY_PATH": "$(bundle)/lib"})) == []
    complaint, _ = real_loader.load(old_host, plugin, environment={"LD_LIBRARY_PATH": tree / "lib"})
    assert not complaint

    own_host = host(tree / "bin/host", "libv.so", "-lstdc++")
    assert brief(audited(tree)) == [("error", "symbol-version", "lib/libv.so")]
    own_host.unlink()

    (tree / "lib/libstdc++.so.6").unlink()
    cxx_library(plugin, *HIDDEN_RUNTIME, source=source)
    assert audited(tree) == []
    complaint, _ = real_loader.load(old_host, plugin)
    assert not complaint


@pytest.mark.parametrize(
    ("flags", "warned"),
    [(["-static-libstdc++"], ["liba.so", "libb.so"]), (HIDDEN_RUNTIME, []), ([], [])],
    ids=["exported", "hidden", "shared"],
)
def test_two_copies_of_the_cxx_runtime(tree, flags, warned):
    throws = '#include <stdexcept>\nvoid a() { throw std::runtime_error("a"); }'
    catches = """
        #include <stdexcept>
        void a();
        extern "C" int b() { try { a(); } catch (const std::exception &) { return 0; } return 1; }
    """
    first = cxx_library(tree / "liba.so", *flags, source=throws)
    assert audited(tree) == []
    second = cxx_library(tree / "libb.so", *flags, source=catches)
    calls = "int b(void); int main(void) { return b(); }"
    main = program(tree / "main", first, second, BESIDE, source=calls)
    assert brief(audited(tree)) == [("warning", "duplicate-runtime", name) for name in warned]
    if not warned:
        assert real_loader.run(main).returncode == 0
