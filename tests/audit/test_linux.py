"""These files build, but would not load on a Linux device."""

import random
import subprocess

import pytest
from msgspec.structs import replace

from buildctl.recipe.device import Device
from tests import support
from tests.audit import samples
from tests.audit.samples import LINUX, audited, brief, library, program, rpath, runpath


def test_a_sound_tree_has_no_findings(tree):
    real = library(tree / "lib/libf.so.1.2", "-Wl,-soname,libf.so.1")
    (tree / "lib/libf.so.1").symlink_to(real.name)
    main = program(tree / "bin/main", "-g", real, runpath("$ORIGIN/../lib"))
    program(tree / "bin/static", "-static")
    subprocess.run(
        [samples.tool("objcopy"), "--only-keep-debug", main, tree / "lib/main.debug"], check=True
    )
    support.write(
        tree,
        {"lib/libf.so": "INPUT(libf.so.1)", "recipe/0f/tool.so": b"\x7fELF", "share/empty": b""},
    )
    assert audited(tree, build_paths=["/nowhere"]) == []


@pytest.mark.parametrize(
    ("name", "version", "ceiling"),
    [
        ("libc.so.6", "GLIBC_2.34", "2.28"),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", "2.28"),
        ("libgcc_s.so.1", "GCC_11.0", "7.0.0"),
    ],
)
def test_a_version_above_the_platforms_names_the_symbol(tree, tmp_path, name, version, ceiling):
    samples.needing_version(tree / "lib/libnew.so", name, version, "late_call", tmp_path)
    [finding] = audited(tree)
    assert brief([finding]) == [("error", "symbol-version", "lib/libnew.so")]
    assert finding.cause == f"needs {version} (late_call) of {name}; linux-aarch64 has {ceiling}"
    newer = audited(tree, replace(LINUX, glibc="2.36", libgcc="11"))
    assert "symbol-version" not in [finding.code for finding in newer]


def test_versions_are_compared_as_numbers(tree, tmp_path):
    samples.needing_version(tree / "libold.so", "libc.so.6", "GLIBC_2.9", "early_call", tmp_path)
    assert audited(tree) == []


def test_new_cxx_needs_its_own_libstdcxx(tree):
    samples.cxx_program(tree / "bin/main")
    [finding] = audited(tree)
    assert finding.code == "symbol-version"
    assert "GLIBCXX_3.4.26" in finding.cause and "filesystem" in finding.cause


def test_a_bundled_library_that_is_too_old(tree, tmp_path):
    samples.needing_version(tree / "lib/libuser.so", "libf.so", "F_2", "f", tmp_path)
    samples.versioned_library(tree / "lib/libf.so", "F_1")
    [finding] = audited(tree, device=Device(environment={"LD_LIBRARY_PATH": "$(bundle)/lib"}))
    assert finding.cause == "needs F_2 (f), which lib/libf.so does not have"


def test_a_library_that_is_left_out_or_out_of_reach(tree, tmp_path):
    program(tree / "bin/main", library(tmp_path / "libf.so"))
    assert brief(audited(tree)) == [("error", "missing-library", "bin/main")]
    assert audited(tree, device=Device(libraries=["libf.so"])) == []
    library(tree / "lib/libf.so")
    [finding] = audited(tree)
    assert (finding.code, finding.remedy) == (
        "unreachable-library",
        "add $ORIGIN/../lib to its RUNPATH",
    )
    assert (
        audited(tree, device=Device(environment={"LD_LIBRARY_PATH": "/opt/x:$(bundle)/lib"})) == []
    )
    assert brief(audited(tree, device=Device(libraries=["libf.so"]))) == [
        ("error", "device-library", "lib/libf.so")
    ]


def test_a_plugin_finds_what_its_program_has_loaded(tree):
    core = library(tree / "lib/libcore.so")
    library(tree / "plugins/libplugin.so", core)
    assert brief(audited(tree)) == [("error", "unreachable-library", "plugins/libplugin.so")]
    samples.host(tree / "bin/main", "", core, runpath("$ORIGIN/../lib"))
    assert audited(tree) == []


@pytest.mark.parametrize("count", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_the_verdict_is_that_of_glibcs_loader(tree, count):
    outcomes = set()
    for seed in range(count):
        outcomes.add(random_layout_starts(tree / str(seed), random.Random(seed)))
    assert outcomes == {True, False}


def random_layout_starts(tree, chance):
    def search_path():
        folders = chance.sample("ab", chance.choice([1, 2]))
        entries = ":".join(f"$ORIGIN/../{folder}" for folder in folders)
        return chance.choice(
            [[], [rpath(entries)], [rpath(entries)], [runpath(entries)], [runpath(entries)]]
        )

    made = []
    for number in range(3):
        needed = [*made[-1:], *(other for other in made[:-1] if chance.random() < 0.5)]
        made.append(
            library(tree / chance.choice("ab") / f"lib{number}.so", *needed, *search_path())
        )
    main = program(tree / "bin/main", made[-1], *made[: chance.randrange(3)], *search_path())
    started = samples.starts(main)
    assert (audited(tree) == []) == started, tree
    return started


def test_files_and_members_for_another_machine(tree, tmp_path):
    host = samples.clang(tmp_path / "generator_with_a_long_name.o", "x86_64-linux-gnu", "-c")
    samples.archive(tree / "lib/libmixed.a", program(tmp_path / "a.o", "-c"), host)
    samples.clang(tree / "bin/flatc", "x86_64-linux-gnu", "-shared", "-nostdlib", "-fuse-ld=lld")
    samples.android(tree / "lib/libphone.so")
    findings = audited(tree)
    assert [(finding.code, finding.cause) for finding in findings] == [
        ("wrong-machine", "is for x86_64, not aarch64"),
        ("wrong-machine", "has members for x86_64, not aarch64: generator_with_a_long_name.o"),
        ("wrong-system", "is for Android, and linux-aarch64 is Linux with glibc"),
    ]


def test_what_else_stops_a_loader(tree, tmp_path):
    program(tree / "bin/nix", "-Wl,--dynamic-linker,/nix/store/x/ld-linux-aarch64.so.1")
    library(tree / "lib/libsmall.so", "-Wl,-z,max-page-size=4096")
    library(tree / "lib/libstack.so", "-Wl,-z,execstack")
    samples.archive(tree / "lib/libthin.a", program(tmp_path / "a.o", "-c"), flags="rcT")
    support.write(
        tree,
        {"lib/libempty.so": b"", "lib/liblfs.so.1": "version https://git-lfs.github.com/spec/v1"},
    )
    (tree / "lib/libout.so").symlink_to(tmp_path / "a.o")
    assert brief(audited(tree, description="a bundle")) == [
        ("error", "interpreter", "bin/nix"),
        ("error", "damaged", "lib/libempty.so"),
        ("error", "broken-link", "lib/libout.so"),
        ("error", "page-size", "lib/libsmall.so"),
        ("error", "damaged", "lib/libthin.a"),
        ("warning", "damaged", "lib/liblfs.so.1"),
        ("warning", "executable-stack", "lib/libstack.so"),
    ]


def test_a_path_of_the_build_machine_is_an_error(tree):
    program(tree / "bin/leaks", runpath("/store/build/lib"))
    program(tree / "bin/fixed", runpath("/opt/vendor/lib"))
    support.write(tree, {"lib/a.pc": "prefix=/store/build/stage\n"})
    findings = audited(tree, build_paths=["/store", "/store/build"])
    assert brief(findings) == [
        ("error", "absolute-runpath", "bin/leaks"),
        ("error", "build-path", "bin/leaks"),
        ("error", "build-path", "lib/a.pc"),
        ("warning", "absolute-runpath", "bin/fixed"),
    ]
    assert "/store/build/stage of this machine" in findings[2].cause
    assert "buildctl doctor" in findings[2].remedy


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("/src", 1),
        ("-I/src/include", 1),
        ("file:///src/a.txt", 1),
        ("/buildctl/src/a.c and /src/b.c", 1),
        ("/buildctl/src/a.c", 0),
        ("../src/a.c", 0),
        ("/srcs/a.c", 0),
        ("/src.old/a.c", 0),
    ],
)
def test_only_a_whole_path_of_the_build_machine_counts(tree, text, count):
    support.write(tree, {"share/notes": text})
    assert len(audited(tree, build_paths=["/src"])) == count


@pytest.mark.parametrize(
    ("text", "count"),
    [("/home/ann/src/main.cc", 1), ("/tmp/cache", 0), ("/opt/gcc/root/usr/include/a.h", 0)],
)
def test_build_paths_of_other_machines(tree, text, count):
    library(tree / "libf.so", source=f'const char *where = "{text}";')
    assert len(audited(tree)) == count


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("/usr/local/share/app/a.txt", 1),
        ("/usr/local/share/app/%s.txt", 1),
        ("/usr/local/share/other/a.txt", 0),
        ("/usr/local/share:/usr/share", 0),
    ],
)
def test_paths_below_the_install_prefix(tree, path, count):
    support.write(tree, {"share/app/a.txt": ""})
    library(tree / "libf.so", source=f'const char *where = "{path}";')
    assert brief(audited(tree)) == [("warning", "install-path", "libf.so")] * count
