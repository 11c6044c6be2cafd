"""These tests run `build --cluster` on a real Dask scheduler, with a store for each worker."""

import datetime
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from buildctl.bundle import archive
from buildctl.core import digests, process
from tests import support
from tests.isolation import samples
from tests.isolation.samples import ARM
from tests.remotes import services
from tests.workflows.test_cache import recipe

SDK = {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme\nvariables: [ACME_ROOT]"}
VENDOR = recipe("vendor", "sdks: {acme: '*'}\nbundle: {share/blob: $(sdks.acme)/blob}")


class Cluster:
    """This is a scheduler on loopback, to which a test adds workers."""

    def __init__(self, folder, stack, protocol, env):
        self.folder = folder
        self.stack = stack
        self.protocol = protocol
        self.env = os.environ | env
        [port] = services.free_ports()
        self.address = f"{protocol}://127.0.0.1:{port}"
        self.scheduler = self.start(
            "scheduler", ["scheduler", f"--port={port}"], {}, "Scheduler at"
        )

    def worker(self, name, **env):
        env["BUILDCTL_HOME"] = str(support.new_store(self.folder / f"store of {name}"))
        words = [
            "worker",
            self.address,
            f"--name={name}",
            "--no-nanny",
            "--nthreads=1",
            f"--local-directory={self.folder}",
        ]
        return self.start(name, words, env, "Registered to")

    def start(self, name, words, env, sign):
        local = [
            "--host=127.0.0.1",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--protocol={self.protocol}",
        ]
        log = self.folder / f"{name}.log"
        with log.open("wb") as file:
            command = [sys.executable, "-m", "dask", *words, *local]
            started = process.start(
                command, env=self.env | env, cwd=self.folder, stdout=file, stderr=file
            )
            running = self.stack.enter_context(started)
        self.stack.callback(running.kill)
        until(lambda: sign in log.read_text(), running, log)
        return running


def until(condition, running, log=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert running.poll() is None and time.monotonic() < deadline, log and log.read_text()
        time.sleep(0.02)


@contextmanager
def started(folder, protocol="tcp", env=None):
    with ExitStack() as stack:
        yield Cluster(folder, stack, protocol, env or {})


@pytest.fixture
def cluster(tmp_path):
    with started(tmp_path) as running:
        yield running


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Yield a cluster with two workers, of which one has an SDK."""
    folder = tmp_path_factory.mktemp("pair")
    with started(folder) as running:
        running.worker("plain")
        running.worker(
            "equipped", ACME_ROOT=str(support.write(folder / "sdk", {"blob": "the vendor's"}))
        )
        yield running


@pytest.fixture
def caller(project, tmp_path):
    """Return a command line whose store has no compiler."""
    return support.Cli(project, tmp_path / "caller")


def sums(document):
    return {Path(each["path"]).name: each["sha256"] for each in document["bundles"]}


def test_a_matrix_survives_a_killed_worker_and_has_the_bytes_of_a_local_build(
    cluster, cli, caller, project, tmp_path
):
    workers = {name: cluster.worker(name) for name in ("one", "two")}
    support.write(project, recipe("lib"))
    support.write(project / "hello", support.HELLO)
    with (project / "hello/recipe.yaml").open("a") as file:
        file.write(
            "needs: [../lib]\noptions: {level: {default: 0}}\ncmake: {flags: [-O$(options.level)]}"
        )
    matrix = ("build", "./hello", *ARM, "-o", "level=0", "-o", "level=1", "-o", "level=2")
    command = caller.command(
        *matrix, "--cluster", cluster.address, "--cache", tmp_path / "cache", "--json"
    )
    with subprocess.Popen(
        command, cwd=project, env=caller.environment, stdout=subprocess.PIPE
    ) as running:
        until(
            lambda: all(list(tmp_path.glob(f"store of {name}/work/*")) for name in workers), running
        )
        until(lambda: list(tmp_path.glob("store of one/work/hello-*")), running)
        workers["one"].kill()
        built = json.loads(running.communicate(timeout=120)[0])
    assert len(list(tmp_path.glob("store of two/work/hello-*"))) == 3
    assert sums(built) == sums(cli.json(*matrix, "--out", "local"))
    assert not any(each["cached"] for each in built["bundles"])
    assert not (caller.store / "conda").exists()
    newcomer = support.Cli(cli.cwd, support.new_store(tmp_path / "store of a newcomer"))
    shared = newcomer.json(*matrix, "--cache", tmp_path / "cache", "--out", "shared")
    assert all(each["cached"] for each in shared["bundles"])


def test_executorch_has_the_bytes_of_a_plain_build(pair, executorch_bundle, caller):
    built = caller.build("executorch", *ARM, "--cluster", pair.address)
    assert (built["sha256"], built["cached"]) == (digests.of_file(executorch_bundle), False)


def test_a_worker_is_the_same_world_as_the_sandbox(pair, cli, caller, project, tmp_path):
    support.write(project, samples.FIXED_WORLD)
    built = caller.build("./world", *ARM, "--cluster", pair.address)
    assert built["sha256"] == cli.build("./world", *ARM, "--out", "local")["sha256"]
    assert samples.FIXED_FACTS in samples.file_of(built, tmp_path / "out", "bin/world").read_bytes()


@pytest.mark.parametrize("way", ["Dask", "the cache"])
def test_the_debug_file_and_the_log_reach_the_caller(way, pair, cli, caller, project, tmp_path):
    support.write(project, samples.WARNING | {"src/way": way})
    cache = ["--cache", tmp_path / "cache"] if way == "the cache" else []
    done = caller("build", ".", *ARM, "--cluster", pair.address, "--verbose", *cache)
    assert f"{project}/src/main.c:1:2: warning" in done.stderr
    assert "without the cache" not in done.stderr and "1 compiler warning" in done.stdout
    assert f"{project}/src/main.c:1:2: warning" in caller("build", ".", *ARM, "-v").stderr
    cli("build", ".", *ARM, "--out", "local")
    assert samples.debug_file(project / "dist") == samples.debug_file(project / "local")


def test_no_cache_uses_nothing_that_a_worker_has_built(pair, caller, project, tmp_path):
    cmake = """
        file(GLOB marks /buildctl/inputs/objects/mark)
        file(TOUCH /buildctl/inputs/objects/mark)
        file(WRITE ${CMAKE_BINARY_DIR}/out "[${marks}]")
    """
    # The SDK sends both builds to one worker.
    support.write(project, SDK | samples.one_file(cmake, "sdks: {acme: '*'}"))
    call = (".", *ARM, "--cluster", pair.address, "--cache", tmp_path / "cache")
    caller.build(*call)
    again = caller.build(*call, "--no-cache")
    assert not again["cached"]
    assert samples.file_of(again, tmp_path / "out").read_text() == "[]"


def test_a_private_value_reaches_the_worker_but_no_file(pair, caller, project, tmp_path):
    call = ("build", ".", *ARM, "--cluster", pair.address, "--cache", tmp_path / "cache")
    support.write(project, samples.with_secret('message(FATAL_ERROR "on purpose")'))
    assert samples.SECRET not in caller(*call, status=1).stderr
    support.write(project, samples.with_secret())
    built = caller.build(*call[1:])
    assert samples.file_of(built, tmp_path / "out").read_text() == str(len(samples.SECRET))
    assert samples.files_with_secret(pair.folder, tmp_path) == [project / "recipe.yaml"]


def test_the_work_of_a_worker_with_no_sandbox_stays_out_of_the_cache(
    cluster, caller, project, tmp_path
):
    support.write(project, recipe("lib") | recipe("app", "needs: [../lib]"))
    cluster.worker("exposed", BUILDCTL_SANDBOX="off")
    call = ("build", "./app", *ARM, "--cluster", cluster.address, "--cache", tmp_path / "cache")
    assert "built with no sandbox" in caller(*call).stderr
    assert not list(tmp_path.glob("cache/cache/*/*"))
    refusal = caller(*call, env={"BUILDCTL_SANDBOX": "require"}, status=3).stderr
    assert "the worker exposed has none" in refusal


def test_a_step_goes_to_the_worker_with_its_sdk_which_the_caller_lacks(
    pair, cli, caller, project, tmp_path
):
    support.write(project, SDK | VENDOR | recipe("app", "needs: [../vendor]"))
    done = caller(
        "build",
        "./app",
        "./vendor",
        *ARM,
        "--cluster",
        pair.address,
        "--cache",
        tmp_path / "cache",
        "--json",
    )
    assert "equipped has built vendor" in done.stderr
    local = cli.json(
        "build", "./app", "./vendor", *ARM, "--sdk", f"acme={pair.folder / 'sdk'}", "--out", "local"
    )
    assert sums(json.loads(done.stdout)) == sums(local)
    assert not any(
        archive.read_manifest(path).restricted for path in tmp_path.glob("cache/cache/results/*")
    )


def test_an_sdk_with_other_content_does_not_do(pair, caller, project):
    support.write(project, SDK | VENDOR | {"sdk/blob": "edited"})
    said = caller(
        "build", "./vendor", *ARM, "--sdk", "acme=sdk", "--cluster", pair.address, status=3
    ).stderr
    assert "no worker can build vendor" in said and said.count("lacks the SDK acme") == 2


def test_private_sources_reach_the_workers_without_any_cache(pair, cli, caller, project):
    support.write(project, recipe("app"))
    support.repository(project / "repo", {"file": "from git"})
    sources = "sources: {app: {path: src, private: true}, repo: {git: ../repo, tag: v1}}"
    bundle = "bundle: {file: $(sources.repo)/file, link: $(sources.app)/link}"
    (project / "app/recipe.yaml").write_text(
        f"schema: 1\nname: app\nversion: 1\n{sources}\n{bundle}"
    )
    (project / "app/src/link").symlink_to("app")
    built = caller.build("./app", *ARM, "--cluster", pair.address)
    assert (built["sha256"], built["cached"]) == (cli.build("./app", *ARM)["sha256"], False)


def test_a_password_stays_with_the_caller_and_a_compiler_folder_where_it_is(
    pair, cli, caller, project
):
    note = os.urandom(8)
    board = "schema: 1\nextends: linux-aarch64\ntoolchain: {folders: [own]}"
    support.write(
        project,
        recipe("app")
        | {"toolchains/board.yaml": board, "toolchains/own/a.h": "", "www/note": note},
    )
    with support.serving(project / "www") as address:
        url = address.replace("//", "//user:hunter2@")
        sources = (
            f"{{app: {{path: src}}, note: {{url: '{url}/note', sha256: {digests.of_bytes(note)}}}}}"
        )
        (project / "app/recipe.yaml").write_text(
            f"schema: 1\nname: app\nversion: 1\nsources: {sources}"
        )
        built = caller.build("./app", "--platform", "board", "--cluster", pair.address)
    # The workers share their downloads with this store, and the server has gone.
    local = cli.build("./app", "--platform", "board")
    assert (caller.store / "downloads" / digests.of_bytes(note)).exists()
    assert (built["sha256"], built["cached"]) == (local["sha256"], False)


def test_a_cache_that_loses_results_costs_time_only(pair, caller, project, tmp_path):
    support.write(project, SDK | recipe("lost", "sdks: {acme: '*'}"))
    call = ("build", *ARM, "--cluster", pair.address, "--cache", tmp_path / "cache")
    caller(*call, "./lost")
    shutil.rmtree(tmp_path / "cache")
    said = support.Cli(project, tmp_path / "another caller")(*call, "./lost").stderr
    assert "going on without the cache" in said


def test_a_failure_on_a_worker_is_reported_like_one_here(pair, caller, project):
    support.write(project, support.HELLO | {"src/main.c": "int main(void) { return missing; }"})
    said = caller("build", ".", *ARM, "--cluster", pair.address, status=1).stderr
    assert f"{project}/src/main.c:1" in said and "this happened on the worker" in said


def test_no_worker_and_a_worker_with_another_buildctl_are_named(cluster, caller, project, tmp_path):
    support.write(project, recipe("app"))
    call = ("build", "./app", *ARM, "--cluster", cluster.address)
    assert "has no workers" in caller(*call, status=3).stderr
    shutil.copytree(support.ROOT / "buildctl", tmp_path / "other/buildctl")
    (tmp_path / "other/buildctl/builders/__init__.py").write_text("# Another version.")
    cluster.worker("old", PYTHONPATH=str(tmp_path / "other"))
    assert "it has another buildctl" in caller(*call, status=3).stderr


@pytest.mark.parametrize(
    ("victim", "message"),
    [
        pytest.param("worker", "every worker that can build vendor", marks=pytest.mark.slow),
        ("scheduler", "lost the"),
    ],
)
def test_the_call_ends_when_it_can_no_longer_succeed(
    cluster, caller, project, tmp_path, victim, message
):
    support.write(project, SDK | VENDOR | {"sdk/blob": "text"})
    with (project / "vendor/src/CMakeLists.txt").open("a") as file:
        file.write("\nexecute_process(COMMAND sleep 600)")
    worker = cluster.worker("only", ACME_ROOT=str(project / "sdk"))
    command = caller.command("build", "./vendor", *ARM, "--cluster", cluster.address)
    with subprocess.Popen(
        command, cwd=project, env=caller.environment, stderr=subprocess.PIPE, text=True
    ) as running:
        until(lambda: list(tmp_path.glob("store of only/work/*")), running)
        (worker if victim == "worker" else cluster.scheduler).kill()
        said = running.communicate(timeout=60)[1]
    assert running.returncode == 3 and message in said and "Traceback" not in said


def tls_settings(path):
    """Return Dask's settings for a new key and its self-signed certificate."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=cluster")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    request = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(request.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    names = ["CA_FILE", *(f"{role}__CERT" for role in ("SCHEDULER", "WORKER", "CLIENT"))]
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{each}": str(path) for each in names}
    return settings | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}


def test_tls_comes_from_dasks_settings(caller, project, tmp_path):
    support.write(project, recipe("app"))
    ours, strangers = tls_settings(tmp_path / "ours.pem"), tls_settings(tmp_path / "strangers.pem")
    brief = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    with started(tmp_path, "tls", ours) as cluster:
        cluster.worker("one")
        call = ("build", "./app", *ARM, "--cluster", cluster.address)
        for env in (strangers, {}):
            assert (
                "cannot connect to the Dask scheduler"
                in caller(*call, env=env | brief, status=3).stderr
            )
        assert "one has built app" in caller(*call, env=ours).stderr


def test_wrong_calls(cli, project):
    support.write(project, recipe("app"))
    assert (
        "is no scheduler's address"
        in cli("build", "./app", "--cluster", "nonsense://127.0.0.1:1", status=2).stderr
    )
    assert (
        "cannot be combined" in cli("build", "./app", "--cluster", "x", "--docker", status=2).stderr
    )
