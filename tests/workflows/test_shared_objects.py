"""With `--cache`, a new machine compiles only what has changed. Each machine is a store."""

import json
import os
import shutil

import pytest
import zstandard

from buildctl.builders.object_cache.storage import ObjectStorage
from buildctl.core import digests
from buildctl.engine import packs
from tests import support
from tests.builders.rebuilding import clean, compiled, lay_out, printing
from tests.remotes import services

OTHERS = {f"{name}.c": f"int {name};\n" for name in "abc"}
CMAKE = "add_executable(app main.c a.c b.c c.c)\ninstall(TARGETS app)\n"
EVERYTHING = ["a.c", "b.c", "c.c", "main.c"]


@pytest.fixture
def cache(tmp_path, project):
    support.require_sandbox()
    lay_out(project, CMAKE, OTHERS)
    return tmp_path / "cache"


@pytest.fixture
def commit(project, tmp_path):
    """Give a function that edits main.c, builds on a new machine, and gives that machine."""

    def on_new_machine(cache, *arguments, folder=project, **options):
        name = os.urandom(4).hex()
        support.write(folder, {"src/main.c": printing(f"0x{name}")})
        machine = support.Cli(folder, support.new_store(tmp_path / name))
        call = ("build", ".", "--arch=aarch64", "--cache", cache, "--json", *arguments)
        machine.done = machine(*call, **options)
        return machine

    return on_new_machine


def packs_in(cache):
    return sorted(cache.glob("cache/results/*.objects.zst"), key=lambda path: path.stat().st_size)


def test_another_checkout_compiles_one_file_and_uploads_one(cli, cache, commit, project, tmp_path):
    lay_out(project, CMAKE, OTHERS, "compiler: clang")
    commit(cache)
    second = shutil.copytree(project, tmp_path / "second")
    machine = commit(cache, folder=second, env={"HOME": str(tmp_path)})
    assert compiled(machine) == ["main.c"]
    assert json.loads(machine.done.stdout)["bundles"][0]["sha256"] == clean(machine)["sha256"]
    recent, _ = packs_in(cache)
    assert len(packs.read(recent, ObjectStorage(str(tmp_path / "scratch")))) == 1


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.slow)])
def test_a_private_header_stays_out_and_only_it_is_compiled_again(cache, commit, project, compiler):
    cmake = CMAKE + "target_precompile_headers(app PRIVATE own.h)"
    files = OTHERS | {"own.h": '#define KEY "hunter2"\n'}
    lay_out(project, cmake, files, f"compiler: {compiler}")
    commit(cache)
    with zstandard.open(packs_in(cache)[0]) as pack:
        assert b"hunter2" not in pack.read()
    assert compiled(commit(cache)) == ["cmake_pch.h.c", "main.c"]


def test_build_files_may_change_in_a_clone_but_a_stranger_gets_nothing(
    cache, commit, project, tmp_path
):
    def clone(name, origin):
        folder = lay_out(tmp_path / name, f"{CMAKE}# {name}", OTHERS)
        support.git(folder, "init")
        support.git(folder, "remote", "add", "origin", f"https://ci:{name}@example.com/{origin}")
        return folder

    commit(cache, folder=clone("first", "ours"))
    assert compiled(commit(cache, folder=clone("stranger", "theirs"))) == EVERYTHING
    assert compiled(commit(cache, folder=clone("second", "ours"))) == ["main.c"]


def test_a_read_only_cache_gives_objects_and_a_build_with_no_sandbox_adds_none(cache, commit):
    commit(cache)
    before = {path: path.stat().st_mtime_ns for path in cache.rglob("*")}
    assert compiled(commit(cache, "--cache-read-only")) == ["main.c"]
    commit(cache, env={"BUILDCTL_SANDBOX": "off"})
    assert {path: path.stat().st_mtime_ns for path in cache.rglob("*")} == before


def test_a_damaged_pack_costs_a_build_which_mends_it(cache, commit):
    commit(cache)
    (pack,) = packs_in(cache)
    pack.write_bytes(services.flipped(pack.read_bytes()))
    machine = commit(cache)
    assert "warning: the cache has a damaged entry" in machine.done.stderr
    assert compiled(machine) == EVERYTHING
    assert compiled(commit(cache)) == ["main.c"]


def test_objects_stay_out_with_a_vendors_files(cache, commit, project):
    more = "sdks: {acme: '*'}\nbundle: {share/blob: $(sdks.acme)/blob, bin/app: $(build)/app}"
    lay_out(project, CMAKE, OTHERS, more)
    support.write(project, {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme", "sdk/blob": "!"})
    commit(cache, "--sdk", "acme=sdk")
    assert not packs_in(cache)


@pytest.mark.slow
def test_packs_do_not_grow_and_trim_removes_them(cli, cache, commit, project):
    for number in range(3):
        lay_out(project, f"add_compile_definitions(N={number})\n{CMAKE}", OTHERS)
        commit(cache)
    machine = commit(cache)
    assert compiled(machine) == ["main.c"]
    # Beside the edited file's earlier object, the machine has received only what it has used.
    (used,) = machine.store.glob("objects/*/used/*")
    assert len(list(machine.store.glob("objects/*/index/*"))) == used.read_text().count("\n") + 2
    for path in cache.glob("cache/*/*"):
        os.utime(path, (0, 0))
    cli("trim", cache)
    assert not list(cache.glob("cache/*/*"))


@pytest.mark.slow
def test_through_a_real_registry(cli, cache, commit, tmp_path):
    with services.registry(tmp_path) as host:
        url = f"oci://{services.USER}:{services.PASSWORD}@{host}/cache"
        machines = [commit(url) for _ in range(3)]
        trimmed = cli.json("trim", url, "--max-size=0")
    assert [compiled(each) for each in machines] == [EVERYTHING, ["main.c"], ["main.c"]]
    assert not any("warning" in each.done.stderr for each in machines)
    assert (trimmed["removed"], trimmed["kept"]) == (5, 0)


def part(content):
    return len(content).to_bytes(4) + content


LISTED = part(f"{'0' * 64} {digests.of_bytes(b'listed')}".encode())
BAD_PACKS = {
    "no zstd": b"text",
    "a path for a key": zstandard.compress(part(b"../../key " + b"0" * 64)),
    "a file that is not listed": zstandard.compress(LISTED + part(b"other")),
    "cut off": zstandard.compress(LISTED + part(b"listed")[:-1]),
    "too large": zstandard.compress(LISTED + b"\xff" * 8),
}


@pytest.mark.parametrize("content", BAD_PACKS.values(), ids=BAD_PACKS)
def test_a_bad_pack_is_refused(tmp_path, content):
    (tmp_path / "pack").write_bytes(content)
    with pytest.raises(ValueError):
        packs.read(tmp_path / "pack", ObjectStorage(str(tmp_path / "objects")))
    assert not list(tmp_path.glob("objects/*/*"))


def test_a_pack_follows_no_link_and_can_leave_out_precompiled_headers(tmp_path):
    storage = ObjectStorage(str(tmp_path / "objects"))
    secret = digests.of_bytes(b"secret")
    (tmp_path / "secret").write_bytes(b"secret")
    (tmp_path / "objects/blobs" / secret).symlink_to(tmp_path / "secret")
    blobs = [secret, storage.add_blob(b"gpch header"), storage.add_blob(b"object")]
    packs.write(storage, [(blob, blob) for blob in blobs], tmp_path / "pack", headers=False)
    packs.read(tmp_path / "pack", ObjectStorage(str(tmp_path / "other")))
    assert [path.name for path in tmp_path.glob("other/*/*")] == [blobs[2]] * 2
