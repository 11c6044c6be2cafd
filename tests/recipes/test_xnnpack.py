"""The recipe xnnpack, from real source."""

import re
import shutil
import subprocess

import pytest

from buildctl.builders.object_cache.server import COMPILED
from buildctl.bundle import archive
from tests import support
from tests.recipes.upstream_sources import archived, arguments, kleidiai_source, xnnpack_sources

KERNEL = "src/f32-vbinary/gen/f32-vadd-neon-u8.c"


def build(cli, sources, *more, recipe="xnnpack", **options):
    return cli.build(recipe, "--arch", "aarch64", *arguments(sources), *more, **options)


def fresh(folder):
    folder.mkdir(exist_ok=True)
    return support.Cli(folder, support.new_store(folder / "store"))


def public_symbols(bundle, folder):
    archive.unpack(bundle["path"], folder)
    nm = [
        support.toolchain() / "bin/aarch64-conda-linux-gnu-nm",
        "--extern-only",
        "--defined-only",
        "--just-symbols",
    ]
    return {
        file.name: set(subprocess.check_output([*nm, file], text=True).split())
        for file in folder.glob("lib/*.a")
    }


def assert_kleidiai_runs(cli, bundle):
    """Only KleidiAI's kernels take the type QP8, and they need at least the CPU feature dotprod."""
    input_types = {"cortex-a53": "QD8", "neoverse-n1": "QP8", "neoverse-v1": "QP8"}
    for cpu, input_type in input_types.items():
        printed = cli("run", bundle["path"], f"--on=qemu:{cpu}", "--", "bin/xnnpack-check").stdout
        assert f"F32, {input_type})" in printed
        assert "all results are right" in printed


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    cli = fresh(tmp_path_factory.mktemp("xnnpack"))
    sources = xnnpack_sources()
    sources["xnnpack"] = shutil.copytree(sources["xnnpack"], cli.cwd / "xnnpack")
    return cli, sources, build(cli, sources, "--jobs", "2")


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    """The bundle from archives, which get larger batches since nobody edits them."""
    return build(
        fresh(tmp_path_factory.mktemp("pinned")), archived(xnnpack_sources()), "--jobs", "2"
    )


@pytest.mark.slow
def test_its_results_are_right_on_old_and_new_cpus(built, pinned):
    cli, _, bundle = built
    cpus = ("cortex-a53", "neoverse-n1", "neoverse-v1", "max")
    for each in (bundle, pinned):
        assert "4 passed" in cli("test", each["path"], *(f"--on=qemu:{cpu}" for cpu in cpus)).stdout


@pytest.mark.slow
def test_archives_give_the_same_bytes_with_one_job(pinned, tmp_path):
    again = build(fresh(tmp_path), archived(xnnpack_sources()), "--jobs", "1")
    assert again["sha256"] == pinned["sha256"]


@pytest.mark.slow
def test_its_results_are_right_on_x86_64(cli):
    bundle = cli.build("xnnpack", "--arch=x86_64", *arguments(archived(xnnpack_sources())))
    assert "1 passed" in cli("test", bundle["path"]).stdout


@pytest.mark.slow
def test_kleidiai_s_kernels_run_where_the_cpu_allows_and_are_right(cli):
    sources = archived(xnnpack_sources() | {"kleidiai": kleidiai_source()})
    assert_kleidiai_runs(cli, build(cli, sources, "-o", "kleidiai=true"))


@pytest.mark.slow
def test_it_defines_the_same_symbols_as_a_plain_build(built, pinned, tmp_path):
    _, sources, bundle = built
    recipe = shutil.copytree(support.ROOT / "recipes/xnnpack", tmp_path / "plain") / "recipe.yaml"
    text, count = re.subn(r"(?m)^  batch:.*", "  precompile: false", recipe.read_text())
    assert count == 1
    recipe.write_text(text)
    plain = public_symbols(build(fresh(tmp_path), sources, recipe=recipe), tmp_path / "a")
    assert len(plain["libmicrokernels-prod.a"]) > 600
    assert public_symbols(bundle, tmp_path / "b") == public_symbols(pinned, tmp_path / "c") == plain


@pytest.mark.slow
def test_an_edited_kernel_gives_the_bytes_of_another_store_with_one_job_and_no_network(
    built, tmp_path
):
    cli, sources, before = built
    with (sources["xnnpack"] / KERNEL).open("a") as kernel:
        kernel.write("int added(void) { return 1; }\n")
    try:
        edited = build(cli, sources, "--out", tmp_path / "edited")
        (log,) = (cli.store / "logs").iterdir()
        # These are the kernel's batch, and the identifier that XNNPACK derives from its kernels.
        assert log.read_text().count(COMPILED) == 2
        other = fresh(tmp_path / "autre dépôt")
        other("fetch", "xnnpack", "--arch", "aarch64", *arguments(sources))
        clean = build(other, sources, "--jobs", "1", "--offline", prefix=support.without_network())
    finally:
        shutil.copy(xnnpack_sources()["xnnpack"] / KERNEL, sources["xnnpack"] / KERNEL)
    assert before["sha256"] != edited["sha256"] == clean["sha256"]


@pytest.mark.upstream
def test_upstream_s_commits_build_with_kleidiai_and_are_right(cli):
    bundle = cli.build("xnnpack", "--arch", "aarch64", "-o", "kleidiai=true")
    assert_kleidiai_runs(cli, bundle)
