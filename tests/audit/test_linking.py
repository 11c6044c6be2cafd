"""Staging brings in the libraries that a tree needs, and lets each file find them."""

import os
import shutil

import pytest

from buildctl.audit import elf_reader
from buildctl.bundle.archive import describe
from buildctl.engine.staging.linking import complete
from buildctl.inputs import conda
from tests import support
from tests.audit import samples
from tests.audit.samples import ANDROID, LINUX, audited, brief, library, program, runpath, starts


@pytest.fixture(scope="module")
def link():
    patchelf = (
        conda.environment(support.shared_context(), conda.TOOLS, "build tools") / "bin" / "patchelf"
    )
    runtime = [samples.toolchain() / "lib/gcc/aarch64-conda-linux-gnu/14.3.0"]
    system = samples.toolchain() / "aarch64-conda-linux-gnu/sysroot/lib64"

    def link(tree, *search, platform=LINUX):
        folders = [*search, *runtime, system]
        return complete(
            tree,
            platform,
            folders,
            patchelf=patchelf,
            strip=samples.tool("strip"),
            unstripped=runtime,
        )

    return link


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "a tré"


def test_libraries_come_along_at_any_depth(tree, tmp_path, link):
    deep = library(tmp_path / "sdk/libdeep.so.1.2", "-Wl,-soname,libdeep.so.1")
    (tmp_path / "sdk/libdeep.so.1").symlink_to(deep.name)
    top = library(tmp_path / "sdk/libtop.so", deep, runpath(tmp_path / "sdk"))
    samples.clang(
        tmp_path / "host/libtop.so", "x86_64-linux-gnu", "-shared", "-nostdlib", "-fuse-ld=lld"
    )
    main = program(tree / "libexec/a/main", top, runpath(tmp_path / "sdk"))
    twin = shutil.copytree(tree, tmp_path / "twin")
    brought = link(tree, tmp_path / "host", tmp_path / "sdk")
    assert brought == {"lib/libdeep.so.1": tmp_path / "sdk/libdeep.so.1", "lib/libtop.so": top}
    link(twin, tmp_path / "sdk")
    assert describe(tree) == describe(twin)
    assert (tree / "lib/libdeep.so.1").read_bytes() == deep.read_bytes()
    shutil.rmtree(tmp_path / "sdk")
    assert elf_reader.read(main).runpath == ["$ORIGIN/../../lib"]
    assert audited(tree, build_paths=[str(tmp_path)]) == [] and starts(main)


def test_a_newer_libstdcxx_comes_along_stripped(tree, link):
    main = samples.cxx_program(tree / "bin/main", runpath("$ORIGIN:$ORIGIN/../lib"))
    before = main.read_bytes()
    brought = link(tree)
    assert list(brought) == ["lib/libstdc++.so.6"] and main.read_bytes() == before
    assert (tree / "lib/libstdc++.so.6").stat().st_size < brought[
        "lib/libstdc++.so.6"
    ].stat().st_size / 3
    copy = elf_reader.read(tree / "lib/libstdc++.so.6")
    assert copy.rpath == copy.runpath == []
    assert audited(tree) == [] and starts(
        main, "-E", f"LD_PRELOAD={brought['lib/libstdc++.so.6'].parent}/libgcc_s.so.1"
    )


def test_what_the_device_has_stays_behind(tree, tmp_path, link):
    samples.cxx_program(tree / "bin/old", source="int main() { delete new int; }")
    samples.needing_version(
        tree / "lib/libnew.so", "libc.so.6", "GLIBC_2.34", "late", tmp_path / "new"
    )
    program(tree / "bin/lost", library(tmp_path / "gone/liblost.so"))
    assert link(tree, tmp_path / "new") == {}
    assert brief(audited(tree)) == [
        ("error", "missing-library", "bin/lost"),
        ("error", "symbol-version", "lib/libnew.so"),
    ]


def test_a_library_that_loads_as_it_is_keeps_its_bytes(tree, tmp_path, link):
    base = library(tmp_path / "sdk/libbase.so")
    vendor = library(tmp_path / "sdk/libvendor.so", base)
    main = program(tree / "bin/main", vendor, base, runpath("$ORIGIN/../lib"))
    link(tree, tmp_path / "sdk")
    assert (tree / "lib/libvendor.so").read_bytes() == vendor.read_bytes() and starts(main)


def test_a_library_without_a_soname_is_needed_by_name(tree, tmp_path, link):
    main = program(
        tree / "bin/main", program(tmp_path / "sdk/libbare.so", "-shared", "-fPIC", source="int f;")
    )
    assert "by that very path" in audited(tree)[0].cause
    link(tree, tmp_path / "sdk")
    shutil.rmtree(tmp_path / "sdk")
    assert audited(tree) == [] and starts(main)


def test_a_staged_hard_link_is_not_written_through(tree, tmp_path, link):
    original = program(tmp_path / "main", runpath("/opt/x"))
    original.chmod(0o555)
    tree.mkdir()
    os.link(original, tree / "main")
    link(tree)
    assert (elf_reader.read(original).runpath, elf_reader.read(tree / "main").runpath) == (
        ["/opt/x"],
        [],
    )
    assert starts(tree / "main")


def test_android_keeps_its_pages_and_its_skels(tree, tmp_path, link):
    stl = samples.android(tmp_path / "ndk/libc++_shared.so")
    main = samples.android(
        tree / "bin/main", stl, samples.android(tmp_path / "ndk/liblog.so"), shared=False
    )
    before = samples.skel(tree / "lib/libDsp.so", 73).read_bytes()
    assert list(link(tree, tmp_path / "ndk", platform=ANDROID)) == ["lib/libc++_shared.so"]
    assert (
        elf_reader.read(main).alignment == 16384 and (tree / "lib/libDsp.so").read_bytes() == before
    )
    assert audited(tree, ANDROID) == []
