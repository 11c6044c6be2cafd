"""The command line stays clear on machines and in conditions that are not the usual ones."""

import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler

import pytest

from tests import support
from tests.core.test_company_network import write_mirrors

# Each of these takes from Python what the other system lacks.
WINDOWS = "sys.modules['fcntl'] = None; del os.uname"
MACOS = """
os.uname = lambda: os.uname_result(("Darwin", "mac", "24", "", "arm64"))
del os.sched_getaffinity, os.O_NOATIME, fcntl.F_OFD_SETLK
"""
ARM = "os.uname = lambda: os.uname_result(('Linux', 'server', '6', '', 'aarch64'))"
RISCV = "os.uname = lambda: os.uname_result(('Linux', 'board', '6', '', 'riscv64'))"


def run_after(preparation, cli, *arguments):
    """Run the command line in a Python that has first run the preparation."""
    program = "\n".join(
        [
            "import fcntl, os, resource, subprocess, sys, typer",
            preparation,
            "from buildctl.__main__ import main",
            "main()",
        ]
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=cli.cwd,
        env=cli.environment,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize(
    ("machine", "command", "says"),
    [
        (WINDOWS, "build", "WSL 2"),
        (WINDOWS, "--help", "needs Linux, and this machine runs Windows"),
        (MACOS, "build", "needs Linux, and this machine runs macOS"),
        (MACOS, "doctor", "virtual machine or container"),
        (RISCV, "build", "needs Linux on x86_64 or aarch64, and this machine is riscv64"),
    ],
    ids=["windows", "windows-help", "macos", "macos-doctor", "riscv"],
)
def test_a_machine_that_cannot_build_is_told_what_is_needed(cli, project, machine, command, says):
    support.write(project, support.HELLO)
    done = run_after(machine, cli, command)
    assert done.returncode == 3
    assert says in done.stderr


def test_an_arm_machine_whose_channel_lacks_the_compiler_is_told_where_to_build(
    cli, project, tmp_path, monkeypatch
):
    support.write(project, support.HELLO)
    channel = support.write(tmp_path / "channel", {"conda-forge/noarch/repodata.json": "{}"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    with support.serving(channel) as address:
        write_mirrors(tmp_path / "home", address)
        done = run_after(ARM, support.Cli(project, tmp_path / "empty"), "build")
    assert done.returncode == 3
    assert "pinned for x86_64 Linux, and this machine is aarch64" in done.stderr


def test_what_needs_no_store_works_on_macos(cli):
    assert "executorch" in run_after(MACOS, cli, "list").stdout
    assert "reproduce" in run_after(MACOS, cli, "--help").stdout


def test_running_out_of_memory_is_a_plain_error(cli, project):
    support.write(project, support.HELLO)
    with (project / "buildctl.lock").open("wb") as lock:
        lock.truncate(2 << 30)
    limit = "resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))"
    done = run_after(limit, cli, "explain")
    assert done.returncode == 1
    assert "ran out of memory" in done.stderr


@pytest.mark.parametrize("command", [("show", "café"), ("list",)])
def test_json_is_utf_8_in_the_c_locale(cli, project, command):
    recipe = support.recipe("demo", "description: crème brûlée")
    support.write(project, {"recipes/café/recipe.yaml": recipe})
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    printed = subprocess.check_output(
        cli.command(*command, "--json"), cwd=project, env=cli.environment | ascii_only
    )
    document = json.dumps(json.loads(printed), ensure_ascii=False)
    assert "crème brûlée" in document
    assert "recipes/café/recipe.yaml" in document


def test_json_is_valid_for_a_name_that_is_not_utf_8(cli, project):
    support.write(project, {os.fsdecode(b"recipes/caf\xe9/recipe.yaml"): support.recipe("a", "")})
    assert r"caf\xe9" in [recipe["name"] for recipe in cli.json("list")["recipes"]]


def test_a_failed_download_is_not_logged_as_done(cli, project):
    class SlowRefusal(BaseHTTPRequestHandler):
        def do_GET(self):
            # Only a task that takes a second gets a line at its end.
            time.sleep(1.1)
            self.send_error(404)

    with support.serving(SlowRefusal) as address:
        source = f"{{url: '{address}/absent.tar.gz', sha256: {'1' * 64}}}"
        support.write(project, {"recipe.yaml": support.recipe("demo", "", source)})
        done = cli("fetch", status=None)
    assert done.returncode != 0
    assert "download absent.tar.gz ..." in done.stderr
    assert "absent.tar.gz: done" not in done.stderr
