"""This module starts a Docker engine and a Podman of the tests' own, with a base image."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from buildctl.core import digests, process
from tests import support

BASE = "localhost/base:test"
USER = 4321
"""This is the id of an ordinary user and of their group, which may use the Docker engine."""
# The rest of what the image needs is left for its own Dockerfile to install.
_BOOTSTRAP = [
    "mmdebstrap",
    "--quiet",
    "--variant=apt",
    "--include=ca-certificates,git,python3-venv",
    "bookworm",
]


@dataclass(frozen=True)
class Engine:
    """This runs an engine's commands, with the variables that lead to it."""

    name: str
    env: dict

    def __call__(self, *words, status=0, feed=None):
        done = subprocess.run(
            [self.name, *map(str, words)],
            env=os.environ | self.env,
            capture_output=True,
            text=True,
            input=feed or "",
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done


def base_archive():
    """Return a tar file with a small Debian system, which is made once."""
    support.require_programs("mmdebstrap")
    store = support.shared_context().store
    return store.ensure(
        "base",
        f"{digests.of_data(_BOOTSTRAP)[:12]}.tar",
        lambda tar: process.run([*_BOOTSTRAP, tar]),
    )


@contextmanager
def docker():
    """Yield a running Docker engine that has the base image."""
    with _folder("dockerd", "docker") as folder:
        settings = {}
        if _is_old():
            settings["deprecated-key-path"] = f"{folder}/key.json"
        (folder / "daemon.json").write_text(json.dumps(settings))
        command = [
            "dockerd",
            "--bridge=none",
            "--iptables=false",
            "--ip6tables=false",
            "--ip-forward=false",
            f"--data-root={folder}/data",
            f"--exec-root={folder}/exec",
            f"--pidfile={folder}/pid",
            f"--config-file={folder}/daemon.json",
            f"--group={USER}",
            f"--host=unix://{folder}/socket",
        ]
        engine = _engine(
            "docker", DOCKER_HOST=f"unix://{folder}/socket", DOCKER_CONFIG=f"{folder}/client"
        )
        with (
            (folder / "log").open("wb") as log,
            process.start(command, stdout=log, stderr=log) as daemon,
        ):
            deadline = time.monotonic() + 90
            while engine("version", status=None).returncode:
                is_starting = daemon.poll() is None and time.monotonic() < deadline
                assert is_starting, (folder / "log").read_text()
                time.sleep(0.2)
            try:
                engine("import", base_archive(), BASE)
                yield engine
            finally:
                daemon.terminate()
                process.wait(daemon, 30)


@contextmanager
def podman():
    """Yield a Podman that has the base image."""
    with _folder("podman", "runc") as folder:
        settings = {
            "containers.conf": f"""
                [containers]
                default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
                [engine]
                runtime = "runc"
                cgroup_manager = "cgroupfs"
                events_logger = "none"
                tmp_dir = "{folder}/tmp"
                [network]
                network_config_dir = "{folder}/networks"
            """,
            "storage.conf": f"""
                [storage]
                driver = "overlay"
                graphroot = "{folder}/data"
                runroot = "{folder}/run"
            """,
        }
        support.write(folder, settings)
        engine = _engine(
            "podman",
            CONTAINERS_CONF=f"{folder}/containers.conf",
            CONTAINERS_STORAGE_CONF=f"{folder}/storage.conf",
        )
        try:
            engine("import", base_archive(), BASE)
            yield engine
        finally:
            engine("rm", "--all", "--force", status=None)


def _engine(name, **env):
    return Engine(name, {"BUILDCTL_ENGINE": name, "BUILDCTL_IMAGE": BASE, **env})


def _is_old():
    """Before version 23, dockerd writes a key into /etc unless it is told another place."""
    return int(process.run(["dockerd", "--version"]).stdout.split()[2].partition(".")[0]) < 23


@contextmanager
def _folder(*programs):
    support.require(os.geteuid() == 0, "needs root, to start a container engine")
    support.require_programs(*programs)
    # A socket's path must be short, so pytest's folder will not do.
    folder = Path(tempfile.mkdtemp(prefix="engine-"))
    # On a disk, writing and removing the images' many files takes longer than all the builds.
    process.run(["mount", "-t", "tmpfs", "-o", "mode=755", "engine", folder])
    try:
        yield folder
    finally:
        process.run(["umount", "--lazy", folder])
        folder.rmdir()
