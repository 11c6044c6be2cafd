"""What is particular to devices with files of their own."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from buildctl.recipe import device
from tests import support
from tests.devices.rigs import eventually


def test_a_bundle_is_copied_only_if_it_changed(cli, remote, bundle_for):
    def copied(bundle):
        return "copy sample" in remote(cli, "run", bundle, "--", "probe", "echo").stderr

    bundle = bundle_for(remote.platform)
    assert [copied(bundle), copied(bundle)] == [True, False]
    next(remote.disk.glob("bundles/*/bin/probe")).chmod(0o644)
    assert copied(bundle)
    assert copied(bundle_for(remote.platform, {"share/data": "other"}))
    assert not any(remote.disk.glob("sessions/*"))


def test_old_bundles_do_not_fill_the_device(cli, phone, bundle_for):
    left = {"sessions/phone-99999/file": "", "sessions/phone-2-99999/file": ""}
    support.write(phone.disk, {f"bundles/old{number}/file": "" for number in range(6)} | left)
    phone(cli, "run", bundle_for(phone.platform), "--", "probe", "echo")
    assert len(list(phone.disk.glob("bundles/*"))) == 4
    assert [path.name for path in phone.disk.glob("sessions/*")] == ["phone-2-99999"]


def test_a_device_that_cannot_be_written_to_is_explained(cli, phone, bundle_for):
    support.write(phone.disk, {"sessions": "in the way"})
    said = phone(cli, "run", bundle_for(phone.platform), "--", "probe", "echo", status=3).stderr
    assert "cannot write to /data/local/tmp/buildctl" in said


def test_only_what_is_named_travels(cli, ssh, bundle_for, project, tmp_path):
    support.write(project, {"list": "", "data/a": "", "private": "", "extra": "", "out/.keep": ""})
    script = '#!/bin/sh\nfind . -type f | sort; cat "$3" >out/copy; mkdir -p new/deep; touch new/deep/file ../stray\n'
    bundle = bundle_for(ssh.platform, {"bin/look": script})
    done = ssh(
        cli,
        "run",
        bundle,
        "--carry",
        "extra",
        "--",
        "look",
        "data",
        "--to=.",
        "device:/data/user.pub",
        "out",
    )
    assert done.stdout.split() == ["./data/a", "./extra", "./out/.keep"]
    assert (project / "out/copy").read_text().startswith("ssh-ed25519") and (
        project / "new/deep/file"
    ).exists()
    assert not (tmp_path / "stray").exists() and "stray was not brought back" in done.stderr


@pytest.mark.parametrize("kind", ["ssh", "phone"])
def test_a_device_that_is_unplugged_is_explained(cli, request, kind, bundle_for):
    rig = request.getfixturevalue(kind)
    bundle = bundle_for(rig.platform, tests={"smoke": device.Test(["probe", "echo"])})
    with rig.start(cli, "run", bundle, "--", "probe", "hang") as started:
        assert started.stdout.readline()
        rig.unplug()
        assert f"lost the connection to {rig.on}" in started.stderr.read()
        assert started.wait() == 3
    assert "plug" in rig(cli, "run", bundle, "--", "probe", "echo", status=3).stderr
    assert "0 passed, 0 failed, 1 skipped" in rig(cli, "test", bundle, status=3).stdout


def test_adb_with_no_serial_takes_the_only_device(cli, adb, bundle_for):
    bundle = bundle_for("android-aarch64")

    def run(status, **env):
        arguments = ("run", bundle, "--on", "adb", "--", "probe", "echo")
        return cli(*arguments, env=adb.env | env, prefix=adb.prefix, status=status).stderr

    eventually(lambda: "127.0.0.1" not in adb.adb("devices"))
    assert "adb sees no device" in run(3)
    with adb.device(android=True) as first:
        assert first.on in run(0)
        with adb.device(android=True) as second:
            said = run(2)
            assert (
                "adb sees 2 devices" in said
                and f"--on {first.on}" in said
                and f"--on {second.on}" in said
            )
            assert second.on in run(0, ANDROID_SERIAL=second.on.removeprefix("adb:"))


def test_a_phone_that_does_not_fit_is_refused_before_any_copy(cli, phone, bundle_for):
    def refusal(bundle):
        return phone(cli, "run", bundle, "--", "probe", "echo", status=3).stderr

    assert "needs linux-aarch64, and the device is android-aarch64" in refusal(
        bundle_for("linux-aarch64")
    )
    bundle = bundle_for(phone.platform, device=device.Device(soc="SM8550"))
    assert "needs the SoC SM8550, and the device has SM8650" in refusal(bundle)
    (phone.disk.parents[2] / "properties").write_text("ro.build.version.sdk=21\n")
    assert "and the device has 21" in refusal(bundle)
    assert not (phone.disk / "bundles").exists()


def test_ssh_takes_user_host_and_port(cli, ssh, bundle_for):
    port = (ssh.disk.parents[1] / "sshd_config").read_text().split()[1].partition(":")[2]
    direct = replace(ssh, on=f"ssh://root@127.0.0.1:{port}")
    assert direct(cli, "run", bundle_for(ssh.platform), "--", "probe", "echo", "x").stdout == "x\0"
    said = direct(cli, "run", bundle_for("linux-aarch64"), "--", "probe", "echo", status=3).stderr
    assert "needs linux-aarch64, and the device is linux-x86_64" in said


OPEN_SERVER = """
import sys
from pathlib import Path
from buildctl.devices import bundles, connect
from buildctl.store.context import Context

context = Context()
with connect.connect(context, bundles.unpacked(context, Path(sys.argv[1])), sys.argv[2]) as device:
    device.serve(["probe", "serve", "0.0.0.0", "$(port)"]).__enter__()
"""


def test_a_server_for_the_whole_network_is_stopped(cli, board, bundle_for):
    # The board's whole network is the loopback of its namespace.
    command = [
        *board.prefix,
        sys.executable,
        "-c",
        OPEN_SERVER,
        bundle_for(board.platform),
        board.on,
    ]
    done = subprocess.run(command, env=cli.environment | board.env, capture_output=True, text=True)
    assert "listened to the whole network" in done.stderr


def test_ssh_may_ask_on_the_terminal_and_ctrl_c_there_clears_up(cli, ssh, bundle_for):
    folder = ssh.disk.parents[2]
    (folder / "known_hosts").unlink()
    (folder / "config").write_text(
        (folder / "config").read_text().replace("BatchMode yes", "BatchMode no")
    )
    keyboard, terminal = os.openpty()
    command = [
        "setsid",
        "--ctty",
        *cli.command("run", bundle_for(ssh.platform), "--on", ssh.on, "probe", "hang"),
    ]
    options = {
        "stdin": terminal,
        "stdout": subprocess.PIPE,
        "env": cli.environment | ssh.env,
        "cwd": cli.cwd,
    }
    with subprocess.Popen(command, **options) as started:
        os.close(terminal)
        shown = b""
        while b"continue connecting" not in shown:
            shown += os.read(keyboard, 1000)
        os.write(keyboard, b"yes\n")
        assert started.stdout.readline()
        os.write(keyboard, b"\x03")
        assert started.wait() == 130
    os.close(keyboard)
    eventually(lambda: not any(ssh.disk.glob("sessions/*")))
