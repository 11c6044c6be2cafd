"""Staging lets each file find its libraries, and changes no file that finds them already."""

import os
import shutil

import pytest

from buildctl.audit import elf_reader
from buildctl.engine.staging.linking import mend_search_paths
from buildctl.inputs import conda
from tests import support
from tests.audit import samples
from tests.audit.samples import ANDROID, LINUX, audited, library, program, runpath, starts


@pytest.fixture(scope="module")
def mend():
    tools = conda.environment(support.shared_context(), conda.TOOLS, "build tools")

    def mend(tree, *brought, platform=LINUX):
        (tree / "lib").mkdir(exist_ok=True)
        for path in brought:
            shutil.copy(path, tree / "lib")
        names = [f"lib/{path.name}" for path in brought]
        mend_search_paths(tree, platform, names, tools / "bin/patchelf")

    return mend


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "a tré"


def test_libraries_are_found_at_any_depth(tree, tmp_path, mend):
    deep = library(tmp_path / "sdk/libdeep.so")
    top = library(tmp_path / "sdk/libtop.so", deep, runpath(tmp_path / "sdk"))
    main = program(tree / "libexec/a/main", top, runpath(tmp_path / "sdk"))
    mend(tree, top, deep)
    assert (tree / "lib/libdeep.so").read_bytes() == deep.read_bytes()
    shutil.rmtree(tmp_path / "sdk")
    assert elf_reader.read(main).runpath == ["$ORIGIN/../../lib"]
    assert audited(tree, build_paths=[str(tmp_path)]) == []
    assert starts(main)


def test_a_library_that_loads_as_it_is_keeps_its_bytes(tree, tmp_path, mend):
    base = library(tmp_path / "sdk/libbase.so")
    vendor = library(tmp_path / "sdk/libvendor.so", base)
    main = program(tree / "bin/main", vendor, base, runpath("$ORIGIN/../lib"))
    mend(tree, vendor, base)
    assert (tree / "lib/libvendor.so").read_bytes() == vendor.read_bytes()
    assert starts(main)


def test_a_library_without_a_soname_is_needed_by_name(tree, tmp_path, mend):
    bare = program(tmp_path / "sdk/libbare.so", "-shared", "-fPIC", source="int f;")
    main = program(tree / "bin/main", bare)
    assert "by that very path" in audited(tree)[0].cause
    mend(tree, bare)
    shutil.rmtree(tmp_path / "sdk")
    assert audited(tree) == []
    assert starts(main)


def test_a_staged_hard_link_is_not_written_through(tree, tmp_path, mend):
    original = program(tmp_path / "main", runpath("/opt/x"))
    original.chmod(0o555)
    tree.mkdir()
    os.link(original, tree / "main")
    mend(tree)
    assert elf_reader.read(original).runpath == ["/opt/x"]
    assert elf_reader.read(tree / "main").runpath == []
    assert starts(tree / "main")


def test_android_keeps_its_pages_and_its_skels(tree, tmp_path, mend):
    runtime = samples.android(tmp_path / "ndk/libc++_shared.so")
    main = samples.android(tree / "bin/main", runtime, shared=False)
    skel = samples.skel(tree / "lib/libDsp.so", 73)
    before = skel.read_bytes()
    mend(tree, runtime, platform=ANDROID)
    assert elf_reader.read(main).alignment == 16384
    assert skel.read_bytes() == before
    assert audited(tree, ANDROID) == []
