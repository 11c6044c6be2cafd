"""These tests share results with `build --cache`. Each machine is a store of its own."""

import json
import os
import shutil
import socket

import pytest

from buildctl.bundle import provenance
from buildctl.core import digests
from tests import support
from tests.isolation import samples
from tests.remotes import services

ARM = ("--arch", "aarch64")
PROJECT = "cmake_minimum_required(VERSION 3.20)\nproject(x NONE)\n"


def recipe(name, more=""):
    """Return a project that is quick to build, since nothing is compiled."""
    return {
        f"{name}/recipe.yaml": support.recipe(name, more),
        f"{name}/src/CMakeLists.txt": f"{PROJECT}install(FILES {name} TYPE DATA)",
        f"{name}/src/{name}": name,
    }


@pytest.fixture
def cache(tmp_path, project):
    support.write(project, recipe("lib") | recipe("app", "needs: [../lib]"))
    return tmp_path / "team cache"


@pytest.fixture
def machine(project, tmp_path):
    return lambda name: support.Cli(project, support.new_store(tmp_path / name))


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_hit_needs_no_compiler_and_claims_no_build(cli, cache, project, tmp_path):
    first = cli.build("./app", *ARM, "--cache", cache)
    empty = support.Cli(project, tmp_path / "empty")
    second = empty.build("./app", *ARM, "--cache", "../team cache", "--out", "second")
    assert (first["cached"], second["cached"], second["sha256"]) == (False, True, first["sha256"])
    assert not (empty.store / "conda").exists() and len(list(empty.store.glob("results/*"))) == 1
    predicate = json.loads(provenance.path_of(second["path"]).read_bytes())["predicate"]
    assert (
        predicate["buildDefinition"]["internalParameters"]["isolation"]
        == f"unknown: taken from the cache {cache}"
    )
    assert "metadata" not in predicate["runDetails"]
    empty("verify", second["path"])


def test_executorch_comes_from_the_cache(executorch_bundle, project, cache, tmp_path):
    shared = support.Cli(project, support.SHARED_STORE)
    # The shared store outlives this run, and would remember an earlier cache of the same name.
    cache /= os.urandom(4).hex()
    shared.build("executorch", *ARM, "--cache", cache)
    hit = support.Cli(project, tmp_path / "empty").build(
        "executorch", *ARM, "--cache", cache, "--offline"
    )
    assert (hit["cached"], hit["sha256"]) == (True, digests.of_file(executorch_bundle))


def test_what_is_built_on_a_cached_dependency_has_the_bytes_of_a_clean_build(
    cli, cache, machine, project
):
    cli.build("./lib", *ARM, "--cache", cache)
    done = machine("second")("build", "./app", *ARM, "--cache", cache, "--json")
    assert "build lib" not in done.stderr
    assert json.loads(done.stdout)["bundles"][0]["sha256"] == cli.build("./app", *ARM)["sha256"]


def test_an_earlier_result_is_uploaded_once_and_then_nothing_is_asked(cli, cache, machine):
    cli.build("./lib", *ARM)
    cli.build("./lib", *ARM, "--cache", cache)
    second = machine("second")
    assert second.build("./lib", *ARM, "--cache", cache)["cached"]
    shutil.rmtree(cache)
    for each in (cli, second):
        done = each("build", "./lib", *ARM, "--cache", cache, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert "buildctl.remotes.remote" not in done.stderr and not cache.exists()


def test_the_debug_file_comes_with_a_hit(cli, cache, machine, project):
    support.write(project, samples.WARNING)
    built = cli("build", ".", *ARM, "--cache", cache)
    assert "1 compiler warning (see --verbose)" in built.stdout
    assert machine("second").build(".", *ARM, "--cache", cache, "--out", "second")["cached"]
    assert samples.debug_file(project / "second") == samples.debug_file(project / "dist")


def test_what_is_built_with_no_sandbox_stays_out(cli, cache):
    cli("build", "./app", *ARM, "--cache", cache, env={"BUILDCTL_SANDBOX": "off"})
    assert not list(cache.glob("cache/*/*"))


def test_no_cache_neither_reads_nor_writes(cli, cache):
    cli.build("./lib", *ARM, "--cache", cache)
    before = state(cache)
    said = cli("build", "./app", *ARM, "--cache", cache, "--no-cache").stderr
    assert "build lib" in said and state(cache) == before


def test_read_only_reads_and_writes_nothing(cli, cache, machine):
    cli.build("./lib", *ARM, "--cache", cache)
    before = state(cache)
    said = machine("second")("build", "./app", *ARM, "--cache", cache, "--cache-read-only").stderr
    assert "build lib" not in said and "build app" in said and state(cache) == before


@pytest.mark.parametrize("fault", ["flipped", "lost", "key", "another bundle", "no bundle"])
def test_a_bad_entry_costs_a_build_which_mends_it(cli, cache, machine, project, fault):
    first = cli.build("./lib", *ARM, "--cache", cache)
    (blob,), (key,) = cache.glob("cache/results/*"), cache.glob("cache/keys/*")
    if fault == "flipped":
        blob.write_bytes(services.flipped(blob.read_bytes()))
    elif fault == "lost":
        blob.unlink()
    elif fault == "key":
        key.write_text("{")
    else:
        content = (
            cli.build("./app", *ARM)["path"].read_bytes() if fault == "another bundle" else b"text"
        )
        blob.with_name(f"{digests.of_bytes(content)}.tar.zst").write_bytes(content)
        key.write_text(
            json.dumps({"format": 1, "sha256": digests.of_bytes(content), "size": len(content)})
        )
    done = machine("second")("build", "./lib", *ARM, "--cache", cache, "--json")
    assert "warning: the cache has a " in done.stderr
    assert json.loads(done.stdout)["bundles"][0] == first | {"path": str(first["path"])}
    assert machine("third").build("./lib", *ARM, "--cache", cache)["cached"]


@pytest.mark.slow
def test_a_cache_that_never_answers_delays_one_call_and_keeps_its_password(cli, cache, tmp_path):
    cli.build("./lib", *ARM)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"oci://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/cache"
        said = [cli("build", "./lib", *ARM, "--cache", url).stderr for _ in range(2)]
    assert (
        "warning: " in said[0]
        and "not tried again yet" in said[1]
        and "hunter2" not in "".join(said)
    )


def test_a_cache_that_refuses_connections_costs_no_build(cli, cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said = cli(
            "build",
            "./app",
            *ARM,
            "--cache",
            f"oci://u:p@127.0.0.1:{closed.getsockname()[1]}/cache",
        ).stderr
    assert said.count("warning: going on without the cache") == 1
    assert (
        "cannot hold bundles"
        in cli("build", "./lib", "--cache", "ftp://127.0.0.1/x", status=2).stderr
    )


def test_through_a_real_registry(cli, cache, machine, tmp_path):
    with services.registry(tmp_path) as host:
        url = f"oci://{services.USER}:{services.PASSWORD}@{host}/cache"
        first, second = (
            each.build("./app", *ARM, "--cache", url, "--out", each.store.name)
            for each in (cli, machine("b"))
        )
    assert (second["cached"], second["sha256"]) == (True, first["sha256"])
    assert services.PASSWORD not in provenance.path_of(second["path"]).read_text()


def test_a_vendors_files_stay_out_unless_allowed(cli, cache, project):
    support.write(
        project, recipe("vendor", "sdks: {acme: '*'}\nbundle: {share/blob: $(sdks.acme)/blob}")
    )
    support.write(
        project, {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme", "sdk/blob": "the vendor's"}
    )
    call = ("build", "./vendor", *ARM, "--sdk", "acme=sdk", "--cache", cache)
    assert "kept out of the cache" in cli(*call).stderr and not list(cache.glob("cache/*/*"))
    cli(*call, "--allow-restricted")
    assert len(list(cache.glob("cache/results/*"))) == 1


def test_a_hit_repeats_the_warnings_of_its_build(cache, machine, project):
    rules = "install(FILES lib TYPE DATA)\ninstall(DIRECTORY DESTINATION empty)"
    support.write(project, {"lib/src/CMakeLists.txt": PROJECT + rules})
    built, taken = (
        machine(name)("build", "./lib", *ARM, "--cache", cache).stderr for name in ("one", "other")
    )
    assert "build lib" not in taken and "no empty folders" in built
    assert taken.partition("warning:")[2] == built.partition("warning:")[2]
