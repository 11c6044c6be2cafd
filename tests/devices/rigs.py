"""Real servers stand for devices: sshd on loopback, and Debian's adbd in a network namespace.

Each has a /tmp of its own, so that a test's files reach it only if buildctl carries them. Between
them they have three kinds of userland: GNU's with dash, busybox, and Android's toybox with mksh.
None has Android's C library.
"""

import os
import pwd
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from buildctl.core import process
from buildctl.inputs import conda
from tests import support

HERE = Path(__file__).parent
# adbd is new in Debian 13, and needs its libraries.
ADBD = {
    "a/android-platform-tools/adbd_34.0.5-12": (
        "9d3263d5126e26f6e38f221e48e972a48c60bbae33835b1f72b63b723418f804"
    ),
    "a/android-platform-tools/android-liblog_34.0.5-12": (
        "cb3ed2107c9fcf2569eaf8b8400ac6e95df4e70edba35dbc29e5ffe063ec8081"
    ),
    "a/android-platform-tools/android-libbase_34.0.5-12": (
        "8a8dd5890a7555c5cc92cbf6215e533122423459eb5d677580fe186222310730"
    ),
    "a/android-platform-tools/android-libcutils_34.0.5-12": (
        "d906693f2acde3833f319dfbb552f2d063f2f064784734adec091d51dfa9f1c6"
    ),
    "a/android-platform-external-boringssl/android-libboringssl_14.0.0+r45-2": (
        "f139f5a5192f7dc3b5442976523c505e1ff2b900336ad654d07a91a517939aaa"
    ),
    "g/glibc/libc6_2.41-12+deb13u5": (
        "b59b0625cd1a791375d40dab23a4d5d3d0641e3d0a773501becdc3725b7f99cf"
    ),
    "g/gcc-14/libstdc++6_14.2.0-19": (
        "ab1fa05837aa7a92aae748fd07a18a35f7d18bb4a71c4724fe2bbf0e32089de0"
    ),
    "p/protobuf/libprotobuf32t64_3.21.12-11+deb13u1": (
        "38c43ec79a043d2b2659fed321725049a7e457096a66691cf6eb0d3a1a8f0e85"
    ),
}
# adbd gives a shell to whoever connects.
# It also listens on vsock, which no network namespace contains.
NO_VSOCK = """
    #include <errno.h>
    #include <sys/socket.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int socket(int family, int type, int protocol) {
      if (family != AF_VSOCK) return syscall(SYS_socket, family, type, protocol);
      errno = EAFNOSUPPORT;
      return -1;
    }
"""
ANDROID = {
    "bin/getprop": '#!/bin/sh\nsed -n "s/^$1=//p" /data/properties\n',
    "bin/uname": '#!/bin/sh\n[ "$1" = -m ] && echo aarch64 || echo phone\n',
    "properties": "ro.build.version.sdk=34\nro.soc.model=SM8650\n",
}


@dataclass
class Rig:
    """This is a device for tests. Calling it runs a buildctl command on that device."""

    on: str
    platform: str = "linux-x86_64"
    disk: Path | None = None
    """Where the device's copy of buildctl's folder is on this machine."""
    env: dict = field(default_factory=dict)
    prefix: tuple = ()
    server: object = None

    def __call__(self, cli, verb, bundle, *arguments, **options):
        return cli(
            verb, bundle, "--on", self.on, *arguments, env=self.env, prefix=self.prefix, **options
        )

    def start(self, cli, verb, bundle, *arguments):
        command = [*self.prefix, *cli.command(verb, bundle, "--on", self.on, *arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            command, cwd=cli.cwd, env=cli.environment | self.env, text=True, **pipes
        )

    def unplug(self):
        self.server.kill()


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


def compiler(platform, name):
    return (
        support.toolchain(platform)
        / "bin"
        / f"{platform.removeprefix('linux-')}-conda-linux-gnu-{name}"
    )


def sandbox(disk):
    """Return a command prefix for a sandbox with this machine's system, and `disk` as /data."""
    support.require(os.geteuid() == 0, "needs root")
    bwrap = conda.environment(support.shared_context(), conda.TOOLS, "tools") / "bin/bwrap"
    system = []
    for folder in ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"):
        system += ["--ro-bind-try", folder, folder]
    disk.mkdir(parents=True, exist_ok=True)
    return [
        *(bwrap, "--unshare-pid", "--die-with-parent"),
        *("--proc", "/proc", "--dev", "/dev", "--bind", disk, "/data"),
        *system,
        *("--dir", "/tmp", "--dir", "/run/sshd", "--dir", pwd.getpwuid(0).pw_dir, "--chdir", "/"),
    ]


@contextmanager
def sshd(folder):
    """Run an sshd that is reached as `ssh://Board`, through an ssh configuration of its own."""
    support.require_programs("ssh", "sshd", "ssh-keygen")
    disk = folder / "disk"
    prefix = sandbox(disk)
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    for key in ("host", "user"):
        process.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", disk / key])
    support.write(
        folder,
        {
            "disk/sshd_config": f"""
                ListenAddress 127.0.0.1:{port}
                HostKey /data/host
                AuthorizedKeysFile /data/user.pub
                AuthenticationMethods publickey
                StrictModes no
                PidFile none
                SetEnv "XDG_CACHE_HOME=/data/a cache"
            """,
            "config": f"""
                Host Board
                  HostName 127.0.0.1
                  Port {port}
                Host *
                  IdentityFile {disk}/user
                  IdentityAgent none
                  UserKnownHostsFile {folder}/known_hosts
                  KexAlgorithms curve25519-sha256
                  BatchMode yes
            """,
            "known_hosts": f"[127.0.0.1]:{port} {(disk / 'host.pub').read_text()}",
            "bin/ssh": f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n',
        },
    )
    with (folder / "log").open("wb") as log:
        command = [*prefix, "/usr/sbin/sshd", "-De", "-f", "/data/sshd_config"]
        with process.start(command, stderr=log) as server:
            eventually(lambda: "listening" in (folder / "log").read_text())
            path = f"{folder}/bin:{os.environ['PATH']}"
            yield Rig(
                "ssh://Board",
                disk=disk / "a cache/buildctl-device",
                env={"PATH": path},
                server=server,
            )


class AdbNetwork:
    """This is an adb server with no USB and a network of its own, which `prefix` enters."""

    def __init__(self, folder, stack):
        support.require_programs(
            "adb", "busybox", "toybox", "mksh", "nsenter", "unshare", "ip", "dpkg-deb"
        )
        support.require(os.geteuid() == 0, "needs root")
        self.folder, self.ports = folder, iter(range(6000, 7000))
        for name, sha256 in ADBD.items():
            process.run(
                [
                    "dpkg-deb",
                    "-x",
                    support.debian_file(f"main/{name}_amd64.deb", sha256),
                    folder / "adbd",
                ]
            )
        support.write(folder, {"shim.c": NO_VSOCK})
        process.run(
            [compiler("linux-x86_64", "gcc"), "-shared", "-fPIC", "shim.c", "-o", "adbd/shim.so"],
            cwd=folder,
        )
        hold = [
            "unshare",
            "--net",
            "sh",
            "-c",
            "ip link set lo up && echo up && exec sleep infinity",
        ]
        holder = stack.enter_context(process.start(hold, stdout=process.PIPE))
        assert holder.stdout.readline() == b"up\n"
        self.prefix = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        self.env = {"ADB_SERVER_SOCKET": "tcp:5037", "ANDROID_SERIAL": ""}
        server = [*self.prefix, *sandbox(folder / "server"), "adb", "nodaemon", "server"]
        stack.enter_context(
            process.start(server, env={"PATH": os.environ["PATH"]}, stderr=process.DEVNULL)
        )
        eventually(lambda: self._listens(5037))

    def adb(self, *arguments):
        return process.run(
            [*self.prefix, "adb", *arguments], env=os.environ | self.env, timeout=20
        ).stdout

    @contextmanager
    def device(self, *, android):
        port = next(self.ports)
        disk, serial = self.folder / f"disk-{port}", f"127.0.0.1:{port}"
        box = shutil.which("toybox" if android else "busybox")
        support.write(
            disk, ANDROID if android else {"bin/getconf": '#!/bin/sh\nexec /usr/bin/getconf "$@"\n'}
        )
        for tool in process.run([box] if android else [box, "--list"]).stdout.split():
            if tool != "sh" and not (disk / "bin" / tool).exists():
                (disk / "bin" / tool).symlink_to(box)
        (disk / "bin/sh").symlink_to("/bin/sh")
        libraries = "/adbd/usr/lib/x86_64-linux-gnu"
        command = [
            *self.prefix,
            *sandbox(disk),
            *("--ro-bind", self.folder / "adbd", "/adbd", "--setenv", "PATH", "/data/bin"),
            *("--ro-bind", shutil.which("mksh") if android else box, Path("/bin/sh").resolve()),
            *(
                f"{libraries}/ld-linux-x86-64.so.2",
                "--library-path",
                f"{libraries}:{libraries}/android",
            ),
            *("--preload", "/adbd/shim.so", "/adbd/usr/lib/android-sdk/platform-tools/adbd"),
        ]
        env = {"PATH": os.environ["PATH"], "ADBD_PORT": str(port)}
        with process.start(
            command, env=env, stdout=process.DEVNULL, stderr=process.DEVNULL
        ) as server:
            eventually(lambda: self._listens(port))
            self.adb("connect", serial)
            self.adb("-s", serial, "wait-for-device")
            platform = "android-aarch64" if android else "linux-x86_64"
            yield Rig(
                f"adb:{serial}",
                platform,
                disk / "local/tmp/buildctl",
                self.env,
                self.prefix,
                server,
            )
            self.adb("disconnect", serial)

    def _listens(self, port):
        return (
            f":{port:04X} "
            in process.run(
                [*self.prefix, "cat", "/proc/net/tcp", "/proc/net/tcp6"], check=False
            ).stdout
        )


@contextmanager
def adb_network(folder):
    with ExitStack() as stack:
        yield AdbNetwork(folder, stack)
