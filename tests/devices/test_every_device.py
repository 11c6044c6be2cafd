"""These tests hold alike on this machine, under qemu, over ssh and over adb."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from buildctl.core import process
from buildctl.recipe import device
from tests import support
from tests.devices.rigs import compiler, eventually

WORDS = [
    "a b",
    "it's",
    '"q"',
    "a;b",
    "$HOME",
    "$(bundle)",
    "`id`",
    "one\ntwo",
    "",
    "*",
    "\\n",
    "é",
    "-n",
    "a,,b",
    "~",
]


def running(mark):
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words = path.read_bytes().split(b"\0")
            is_probe = words[0].endswith((b"/bin/probe", b"/qemu-execve-aarch64"))
            count += is_probe and mark.encode() in words
    return count


@pytest.fixture
def mark():
    return os.urandom(8).hex()


def test_arguments_and_variables_arrive_intact(cli, rig, bundle_for):
    bundle = bundle_for(
        rig.platform, device=device.Device(environment={"DATA": "$(bundle)/share;'$x'\n"})
    )
    assert rig(cli, "run", bundle, "--", "probe", "echo", *WORDS).stdout.split("\0")[:-1] == WORDS
    value = rig(cli, "run", bundle, "--", "bin/probe", "env", "DATA").stdout
    assert value.startswith("/") and value.endswith("/share;'$x'\n")


@pytest.mark.parametrize("kind", ["local", "qemu", "board"])
def test_a_preloaded_library_reaches_only_the_program(cli, request, kind, bundle_for, tmp_path):
    rig = request.getfixturevalue(kind)
    source = """
        #include <unistd.h>
        __attribute__((constructor)) static void announce(void) { write(1, "loaded ", 7); }
    """
    support.write(tmp_path, {"op.c": source})
    process.run([compiler(rig.platform, "gcc"), "-shared", "op.c", "-o", "op.so"], cwd=tmp_path)
    bundle = bundle_for(
        rig.platform,
        {"lib/op.so": (tmp_path / "op.so").read_bytes()},
        device=device.Device(environment={"LD_PRELOAD": "$(bundle)/lib/op.so"}),
    )
    done = rig(cli, "run", bundle, "--", "probe", "env", "LD_PRELOAD")
    assert done.stdout.startswith("loaded /") and done.stdout.endswith("/lib/op.so")
    assert "ld.so" not in done.stderr


def test_files_go_there_and_come_back(cli, rig, bundle_for, project, tmp_path):
    support.write(
        tmp_path, {"project/it's é": "1", "up": "2", "far away/in": "3", "project/sub/deep/in": "4"}
    )
    (project / "link").symlink_to(tmp_path / "up")
    (project / "old").write_text("stale")
    bundle = bundle_for(rig.platform)
    inputs = f"--in=it's é,../up,{tmp_path}/far away/in,sub/deep/in,link"
    rig(cli, "run", bundle, "--", "probe", "join", inputs, f"--out={tmp_path}/far away/new\nfile")
    assert (tmp_path / "far away/new\nfile").read_text() == "12342"
    rig(cli, "run", bundle, "--", "probe", "join", "link", "old")
    assert (project / "old").read_text() == "2"
    assert (project / "link").is_symlink()


def test_status_and_streams_are_passed_on(cli, rig, bundle_for):
    bundle = bundle_for(rig.platform)
    done = rig(cli, "run", bundle, "--", "probe", "exit", "255", status=255)
    assert done.stdout == "" and done.stderr.endswith("leaving\n")
    with rig.start(cli, "run", bundle, "--", "probe", "cat") as started:
        assert started.communicate("a\0\n~.\nb") == ("a\0\n~.\nb", "")


def test_a_crash_and_an_illegal_instruction_are_explained(cli, rig, bundle_for):
    bundle = bundle_for(rig.platform)
    said = rig(cli, "run", bundle, "--", "probe", "crash", status=139).stderr
    assert f"bin/probe crashed on a bad memory access (SIGSEGV) on {rig.on}" in said
    said = rig(cli, "run", bundle, "--", "probe", "dotprod", status=132).stderr
    assert "illegal instruction" in said and "this CPU lacks" in said


def test_nothing_outlives_a_time_out_or_the_program(cli, rig, bundle_for, mark):
    bundle = bundle_for(rig.platform)
    assert (
        "timed out"
        in rig(cli, "run", bundle, "--timeout", "0.5", "--", "probe", "hang", mark, status=1).stderr
    )
    rig(cli, "run", bundle, "--", "probe", "orphan", mark)
    eventually(lambda: not running(mark), 2)


@pytest.mark.parametrize(
    "ending", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_nothing_outlives_buildctl(cli, rig, bundle_for, mark, ending):
    with rig.start(cli, "run", bundle_for(rig.platform), "--", "probe", "hang", mark) as started:
        assert started.stdout.readline() and running(mark) == 2
        started.send_signal(ending)
        assert started.wait() == (130 if ending == signal.SIGINT else -ending)
    eventually(lambda: not running(mark))
    eventually(lambda: not (rig.disk and any(rig.disk.glob("sessions/*"))))


def test_a_copy_that_a_program_changed_is_not_trusted(cli, rig, bundle_for):
    checks = {
        "1-spoil": device.Test(
            ["probe", "join", "$(bundle)/manifest.json", "$(bundle)/share/data"]
        ),
        "2-read": device.Test(
            ["probe", "join", "$(bundle)/share/data", "out"],
            outputs={"out": device.Output("right")},
        ),
    }
    bundle = bundle_for(rig.platform, {"right": "data"}, tests=checks)
    assert "2 passed" in rig(cli, "test", bundle).stdout


CLIENT = """
import json, socket, sys
from pathlib import Path
from buildctl.core.errors import BuildctlError
from buildctl.devices import bundles, connect
from buildctl.store.context import Context

context = Context()
with connect.connect(context, bundles.unpacked(context, Path(sys.argv[1])), sys.argv[2]) as device:
    with device.serve(["probe", "serve", "127.0.0.1", "$(port)"]) as port:
        answer = socket.create_connection(("127.0.0.1", port)).recv(20).decode()
    closed = socket.socket().connect_ex(("127.0.0.1", port)) != 0
    try:
        with device.serve(["probe", "exit", "3"]):
            pass
    except BuildctlError as error:
        print(json.dumps([answer, closed, str(error)]))
"""


def test_a_server_is_reached_through_a_port_here(cli, rig, bundle_for):
    command = [*rig.prefix, sys.executable, "-c", CLIENT, bundle_for(rig.platform), rig.on]
    answer, closed, error = json.loads(
        subprocess.check_output(command, env=cli.environment | rig.env, cwd=cli.cwd)
    )
    assert answer.isdecimal() and closed
    assert "exited with status 3" in error and "leaving" in error
