"""After SIGKILL or Ctrl-C in any phase, the next run succeeds unaided, with the right bytes."""

import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from buildctl.core import digests
from tests import support
from tests.support import HELLO, Cli, write

BUILD = ("build", ".", "--arch", "aarch64")
PHASES = ("download", "install", "build", "pack", "gc", "publish")
SECONDS = {
    "download": 0.25,
    "install": 0.4,
    "build": 0.4,
    "pack": 0.08,
    "gc": 0.01,
    "publish": 0.03,
}
"""About how long each phase lasts; the moment is drawn from within that."""
MOMENTS = 204
IN_EVERY_RUN = 6
BLOB = random.Random(0).randbytes(16 << 20)


class Slowly(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", len(BLOB))
        self.end_headers()
        with suppress(ConnectionError):
            for start in range(0, len(BLOB), 1 << 20):
                self.wfile.write(BLOB[start : start + (1 << 20)])
                time.sleep(0.015)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The project's files, and the sha256 of its bundle when nothing gets in the way."""
    with support.serving(Slowly) as address:
        extra = f"""\
          blob: {{url: {address}/blob.bin, sha256: {digests.of_bytes(BLOB)}}}
        bundle: {{bin/hello: $(build)/hello, share/blob.bin: $(sources.blob)/blob.bin}}
        """
        files = HELLO | {"recipe.yaml": HELLO["recipe.yaml"].rstrip(" ") + extra}
        folder = tmp_path_factory.mktemp("undisturbed")
        yield (
            files,
            Cli(write(folder / "p", files), support.new_store(folder / "s")).build(*BUILD[1:])[
                "sha256"
            ],
        )


def private_store(path, phase):
    """Downloads are its own; for `install` so are the conda packages, but for the compiler."""
    support.new_store(path)
    (path / "downloads").unlink()
    if phase == "install":
        (path / "conda").unlink()
        (path / "conda").mkdir()
        (path / "conda" / support.toolchain().name).symlink_to(support.toolchain())
    return path


def users_of(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if bytes(folder) in (process / "cmdline").read_bytes() or (
                process / "cwd"
            ).readlink().is_relative_to(folder):
                found.append((process / "cmdline").read_bytes())
    return found


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=pytest.mark.slow if seed >= IN_EVERY_RUN else ())
        for seed in range(MOMENTS)
    ],
)
def test_the_next_run_recovers(seed, sample, tmp_path):
    # On a fast machine the call may end before the moment comes, and then an earlier one is tried.
    share = random.Random(seed).random()
    assert any(
        is_cut_off_and_recovers(seed, share / 3**n, sample, tmp_path / str(n)) for n in range(8)
    )


def test_an_error_while_cleaning_up_after_ctrl_c_is_still_an_interruption(tmp_path):
    program = """if True:
        import os, shutil
        from buildctl.cli.app import main

        def interrupted(*arguments, **options):
            try:
                raise KeyboardInterrupt
            finally:
                os.close(-1)

        shutil.rmtree = interrupted
        main()
    """
    cli = Cli(tmp_path, write(tmp_path / "store", {"locks": "", "results/old/file": ""}))
    done = subprocess.run(
        [sys.executable, "-c", program, "gc", "--all"], env=cli.environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (130, b"interrupted\n")


def test_ctrl_c_while_python_shuts_down_gives_no_traceback():
    late = "import atexit, signal; atexit.register(signal.raise_signal, signal.SIGINT)"
    program = f"{late}; from buildctl.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def is_cut_off_and_recovers(seed, share, sample, tmp_path):
    files, right = sample
    phase, ending = (
        PHASES[seed % len(PHASES)],
        (signal.SIGKILL, signal.SIGINT)[(seed + seed // len(PHASES)) % 2],
    )
    cli = Cli(write(tmp_path / "project", files), private_store(tmp_path / "store", phase))
    bundle, remote, said = (
        cli.cwd / "dist/hello-1.10-linux-aarch64.tar.zst",
        tmp_path / "remote",
        tmp_path / "said",
    )
    command = {"gc": ("gc", "--all"), "publish": ("publish", bundle, "--to", remote)}.get(
        phase, BUILD
    )
    if command != BUILD:
        cli(*BUILD)
    has_begun = {
        "download": lambda: "download blob" in said.read_text(),
        "install": lambda: "install make" in said.read_text(),
        "build": lambda: "build hello" in said.read_text(),
        "pack": lambda: any(cli.store.glob("tmp/*/tree")),
        "gc": lambda: (
            not all(
                any((cli.store / kind).iterdir())
                for kind in ("downloads", "logs", "objects", "results")
            )
        ),
        "publish": remote.exists,
    }[phase]
    with (
        said.open("w") as errors,
        subprocess.Popen(
            cli.command(*command),
            cwd=cli.cwd,
            env=cli.environment,
            stdout=errors,
            stderr=errors,
        ) as running,
    ):
        while running.poll() is None and not has_begun():
            time.sleep(0.002)
        time.sleep(share * SECONDS[phase])
        running.send_signal(ending)
    assert running.returncode in (0, -ending, 130) and "Traceback" not in said.read_text(), (
        said.read_text()
    )
    deadline = time.monotonic() + 10
    while left := users_of(cli.store):
        assert time.monotonic() < deadline, left
        time.sleep(0.05)
    assert not bundle.exists() or digests.of_file(bundle) == right
    assert cli.build(*BUILD[1:])["sha256"] == right == digests.of_file(bundle)
    if phase == "publish":
        cli(*command)
        pulled = cli.json("pull", "hello", "--from", remote, "--arch", "aarch64", "--out", "pulled")
        assert pulled["bundles"][0]["sha256"] == right
    cli("gc", "--all")
    assert not [
        path for kind in ("tmp", "work", "results") for path in (cli.store / kind).iterdir()
    ]
    return running.returncode != 0
