"""These tests cover what is particular to devices with files of their own."""

import os
import shlex
import shutil
import stat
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
    script = """
        #!/bin/sh
        find . -type f | sort
        cat "$3" >out/copy
        mkdir -p new/deep
        touch new/deep/file ../stray
    """
    bundle = bundle_for(ssh.platform, {"bin/look": script})
    arguments = ["data", "--to=.", "device:/data/user.pub", "out"]
    done = ssh(cli, "run", bundle, "--carry", "extra", "--", "look", *arguments)
    assert done.stdout.split() == ["./data/a", "./extra", "./out/.keep"]
    assert (project / "out/copy").read_text().startswith("ssh-ed25519")
    assert (project / "new/deep/file").exists()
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
    assert "needs Hexagon V73, as in the SM8550, and the device has V75" in refusal(bundle)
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


APPEND = """
    #!/bin/sh
    echo "new row" >>results.csv
"""


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_file_that_the_program_did_not_receive_is_kept(cli, remote, bundle_for, project):
    results = project / "results.csv"
    results.write_text("1\n2\n")
    results.chmod(0o600)
    bundle = bundle_for(remote.platform, {"bin/append": APPEND})
    for copy in ("results.csv.from-device", "results.csv.from-device-2"):
        warning = remote(cli, "run", bundle, "append").stderr
        assert "did not receive it" in warning and copy in warning
        assert (project / copy).read_text() == "new row\n"
    assert results.read_text() == "1\n2\n"
    remote(cli, "run", bundle, "--carry", "results.csv", "append")
    assert results.read_text() == "1\n2\nnew row\n" and mode_of(results) == 0o600


def test_modes_are_kept_both_ways(cli, remote, bundle_for, project):
    support.write(project, {"key": "", "shared": "", "read-only": "precious"})
    for name, mode in {"key": 0o600, "shared": 0o664, "read-only": 0o444}.items():
        (project / name).chmod(mode)
    script = """
        #!/bin/sh
        stat -c %a key
        echo x >shared
        echo x >secret; chmod 600 secret
        echo x >tool; chmod 700 tool
        rm -f read-only; echo x >read-only
    """
    bundle = bundle_for(remote.platform, {"bin/write": script})
    assert remote(cli, "run", bundle, "write", "key", "shared", "read-only").stdout == "600\n"
    modes = {name: mode_of(project / name) for name in ("shared", "secret", "tool")}
    assert modes == {"shared": 0o664, "secret": 0o600, "tool": 0o700}
    assert (project / "read-only").read_text() == "precious"


def test_nothing_local_gives_way_to_an_output(cli, ssh, bundle_for, project, tmp_path):
    local = {
        "out-0.bin": "old",
        "folder/kept": "old",
        "file": "old",
        "same": "x\n",
        "../far": "old",
    }
    support.write(project, local)
    (project / "link").symlink_to(tmp_path / "far")
    script = """
        #!/bin/sh
        mkdir file
        for name in out-0.bin folder file/inner link same; do echo x >$name; done
    """
    ssh(cli, "run", bundle_for(ssh.platform, {"bin/write": script}), "write", "output=out")
    assert {name: (project / name).read_text() for name in local} == local
    copies = {path.name.removesuffix(".from-device") for path in project.glob("*.from-device")}
    assert copies == {"out-0.bin", "folder", "file", "link"}
    assert (project / "file.from-device/inner").read_text() == "x\n"


def test_an_edit_made_during_the_run_is_kept(cli, ssh, bundle_for, project):
    support.write(project, {"notes": "old"})
    script = '#!/bin/sh\necho started; read -r line; echo "$line" >notes\n'
    bundle = bundle_for(ssh.platform, {"bin/write": script})
    with ssh.start(cli, "run", bundle, "write", "notes") as started:
        assert started.stdout.readline()
        (project / "notes").write_text("edited")
        assert "changed here" in started.communicate("written\n")[1]
    assert (project / "notes").read_text() == "edited"
    assert (project / "notes.from-device").read_text() == "written\n"


@pytest.mark.parametrize(
    "tools",
    [
        {"uname": "echo armv7l"},
        {"uname": "echo aarch64", "getconf": '[ "$1" = LONG_BIT ] && echo 32 || echo glibc 2.36'},
        {"uname": "echo aarch64", "getconf": "exit 127", "od": "echo '   1'"},
        {"uname": "echo aarch64", "getprop": '[ "$1" = ro.product.cpu.abilist ] && echo armeabi'},
    ],
)
def test_a_32_bit_system_is_refused(cli, board, bundle_for, tools):
    folder = board.disk.parents[2] / "bin"
    for name, line in tools.items():
        (folder / name).unlink(missing_ok=True)
        support.write(folder, {name: f"#!/bin/sh\n{line}\n"})
    error = board(cli, "run", bundle_for("linux-aarch64"), "probe", "echo", status=3).stderr
    assert "the device runs a 32-bit one" in error and "--platform" not in error


WIRELESS = "adb-EXAMPLE-abcdef (2)._adb-tls-connect._tcp"
WIRELESS_ADB = f"""
    #!/bin/sh
    # This lists a device as adb does after pairing, and passes its commands on to a real one.
    if [ "$1" = devices ]; then
        echo "List of devices attached"
        echo "{WIRELESS} device product:p model:m device:d transport_id:1"
        [ -z "$SECOND" ] || echo "0123   no permissions (user in plugdev group); usb:1-2"
    elif [ "$2" = "{WIRELESS}" ]; then
        exec $REAL_ADB "$3" "$4" "$5"
    fi
"""


def test_an_adb_serial_may_have_a_space(cli, board, bundle_for, tmp_path):
    support.write(tmp_path, {"bin/adb": WIRELESS_ADB})
    stand_in = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "REAL_ADB": f"{shutil.which('adb')} -s {board.on.removeprefix('adb:')}",
    }
    bundle = bundle_for(board.platform)

    def run(on, status=0, **env):
        wireless = replace(board, on=on, env=board.env | stand_in | env)
        return wireless(cli, "run", bundle, "probe", "echo", "x", status=status)

    assert run("adb").stdout == "x\0"
    assert f"--on {shlex.quote(f'adb:{WIRELESS}')}  m" in run("adb", 2, SECOND="1").stderr
    assert run(f"adb:{WIRELESS}", SECOND="1").stdout == "x\0"
    assert "may not open 0123" in run("adb:0123", 3, SECOND="1").stderr
