"""One store under many builds, a full disk, and damage."""

import json
import os
import random
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from buildctl.core import files
from buildctl.inputs import conda
from buildctl.store.context import Context
from buildctl.store.store import Store
from tests import support
from tests.support import HELLO, Cli, cmake_lists, recipe, write

BUILD = ("build", ".", "--arch", "aarch64")


def has_job_pool(process):
    try:
        return any(
            path.readlink().name == "pool" for path in Path(f"/proc/{process.pid}/fd").iterdir()
        )
    except FileNotFoundError:
        return False


def test_sixteen_builds_and_a_gc_do_shared_work_once_and_lose_nothing(project, tmp_path):
    waits = 'execute_process(COMMAND sh -c "touch waiting; until test -e go; do sleep 0.05; done")'
    layout = {
        "base/recipe.yaml": recipe("base", ""),
        "base/src/CMakeLists.txt": cmake_lists(
            f"{waits}\nadd_library(base base.c)\ninstall(TARGETS base)"
        ),
        "base/src/base.c": "int base(void) { return 1; }\n",
        "recipe.yaml": recipe(
            "app", "needs: ./base\noptions: {n: {}}\nbundle: {lib/: $(needs)/lib/libbase.a}"
        ),
        "src/a": "",
    }
    cli = Cli(write(project, layout), support.new_store(tmp_path / "store"))
    options = {
        "cwd": project,
        "env": cli.environment,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    builds = [
        subprocess.Popen(cli.command(*BUILD, "--json", f"-on={number % 8}"), **options)
        for number in range(16)
    ]
    while not (
        all(map(has_job_pool, builds)) and (waiting := list(cli.store.glob("work/*/root/waiting")))
    ):
        assert all(build.poll() is None for build in builds)
        cli("gc", "--all")
    waiting[0].with_name("go").touch()
    while any(build.poll() is None for build in builds):
        cli("gc", "--all")
    outputs = [build.communicate() for build in builds]
    assert [build.returncode for build in builds] == [0] * 16, outputs
    assert sum("build base-1-linux-aarch64 ..." in said for _, said in outputs) == 1
    assert sum("build app" in said for _, said in outputs) == 8
    made = {
        each["path"]: each["sha256"] for out, _ in outputs for each in json.loads(out)["bundles"]
    }
    assert len(made) == 8 and all(
        cli.json("verify", path)["sha256"] == sha256 for path, sha256 in made.items()
    )


def test_a_build_says_that_it_waits_for_another_call(cli, project):
    cli.build(write(project, HELLO), "--arch", "aarch64")
    write(project, {"src/main.c": "int main(void) { return 0; }"})
    (work,) = cli.store.glob("work/*")
    with closing(Store(cli.store)) as other, other.exclusive("work", work.name):
        build = subprocess.Popen(
            cli.command(*BUILD), cwd=project, env=cli.environment, stderr=subprocess.PIPE, text=True
        )
        assert build.stderr.readline() == f"waiting for another buildctl, which is using {work}\n"
    build.communicate()
    assert build.returncode == 0


def in_own_mounts(script, *arguments):
    prefix = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec")
    support.require(subprocess.call([*prefix, "true"]) == 0, "needs user namespaces")
    return (*prefix, script, *map(str, arguments))


@pytest.mark.parametrize("kilobytes", [100, 3000, 4600, 6500, 8500])
def test_a_full_disk_is_named_and_caches_nothing_broken(cli, project, tmp_path, kilobytes):
    """The sizes run out while laying out, configuring, installing, staging and packing."""
    installs = HELLO["src/CMakeLists.txt"] + "install(FILES blob DESTINATION share)\n"
    write(
        project,
        HELLO | {"src/CMakeLists.txt": installs, "src/blob": random.Random(0).randbytes(2_000_000)},
    )
    small = Cli(project, tmp_path / "small")
    script = f"""
        mkdir "$BUILDCTL_HOME"; mount -t tmpfs -o size=50m none "$BUILDCTL_HOME"
        cp -a "$0"/. "$BUILDCTL_HOME"
        head -c {(50 << 10) - kilobytes}K /dev/zero > "$BUILDCTL_HOME/ballast"
        "$@" && exit 9
        rm "$BUILDCTL_HOME/ballast"; "$@"
    """
    done = small(*BUILD, "--json", prefix=in_own_mounts(script, cli.store))
    assert "free some space" in done.stderr
    assert json.loads(done.stdout)["bundles"][0]["sha256"] == cli.build(*BUILD[1:])["sha256"]


def test_a_read_only_store_gets_a_clear_error(project, tmp_path):
    script = 'mkdir "$0"; mount -t tmpfs -o ro none "$0"; exec "$@"'
    cli = Cli(write(project, HELLO), tmp_path / "frozen")
    said = cli(*BUILD, status=1, prefix=in_own_mounts(script, cli.store)).stderr
    assert "cannot write to the store" in said and "BUILDCTL_HOME" in said


@pytest.mark.parametrize(
    "damage", [b"", b"\xc1garbage\xff" * 9, None], ids=["emptied", "overwritten", "removed"]
)
def test_damaged_entries_are_made_again(cli, project, damage):
    right = cli.build(write(project, HELLO), "--arch", "aarch64")
    patterns = (
        "results/*/bundle*",
        "results/*/*.json",
        "work/*/compiled.json",
        "work/*/source-*",
        "scans/*",
        "history/*",
        "checkouts/*",
    )
    for chosen in (patterns[:1], patterns[1:]):
        for path in [
            right["path"],
            *(path for pattern in chosen for path in cli.store.glob(pattern)),
        ]:
            path.unlink() if damage is None else path.write_bytes(damage)
        assert cli.build(*BUILD[1:])["sha256"] == right["sha256"]
        cli("verify", right["path"])


def test_an_edited_toolchain_is_installed_again(tmp_path):
    context = Context(Store(tmp_path / "store"), project=tmp_path)
    make = conda.environment(context, conda.TOOLS, "tools") / "bin/make"
    sound = make.read_bytes()
    files.write(make, b"#!/bin/sh\n")
    conda.environment(context, conda.TOOLS, "tools")
    assert make.read_bytes() == sound


def test_gc_goes_by_age_then_by_size_and_spares_what_is_in_use(project, tmp_path):
    cli, store = Cli(project, tmp_path / "own"), Store(tmp_path / "own")
    store.use("downloads", "used")
    for name, days in {"used": 90, "old": 40, "middle": 9, "recent": 2, "new": 0}.items():
        path = write(store.root, {f"downloads/{name}": bytes(100_000)}) / "downloads" / name
        os.utime(path, (time.time() - days * 86400,) * 2)

    def left(*arguments):
        cli("gc", *arguments)
        return {path.name for path in (store.root / "downloads").iterdir()}

    assert len(left("--all", "--dry-run")) == 5
    assert left() == {"used", "middle", "recent", "new"}
    assert left("--older-than", "1w") == {"used", "recent", "new"}
    assert left("--max-size", "250kB") == {"used", "new"}
    store.close()
    assert left("--all") == set()
    assert "is not an age" in cli("gc", "--older-than", "soon", status=2).stderr


def test_a_folder_of_the_users_is_not_taken_for_a_store(project, tmp_path):
    home = write(tmp_path / "home", {"work/thesis.tex": ""})
    assert "is not a store" in Cli(project, home)("gc", "--all", status=2).stderr
    assert (home / "work/thesis.tex").exists()
