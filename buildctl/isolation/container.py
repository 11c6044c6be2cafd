"""This module finds Docker or Podman, and makes the command that runs a container."""

import csv
import io
import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.core import process
from buildctl.core.errors import MissingError
from buildctl.isolation import sandbox

SWITCH = "BUILDCTL_ENGINE"
_SECONDS_TO_ANSWER = 60
_OPTIONS = (
    "--rm",
    "--interactive",
    "--pull=never",
    "--log-driver=none",
    "--network=none",
    f"--hostname={sandbox.HOST_NAME}",
    "--read-only",
    "--tmpfs=/tmp:exec,mode=1777",
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",
)


@dataclass(frozen=True)
class Volume:
    """This is a file or folder of the machine that a container sees at `target`."""

    source: Path
    target: Path
    is_writable: bool = False

    @classmethod
    def in_place(cls, path: Path, *, is_writable: bool = False) -> "Volume":
        """Return the volume that shows a path where it really is."""
        return cls(path, path, is_writable)

    @property
    def option(self) -> str:
        """Return the option that mounts it, whose value both engines read as a line of CSV."""
        fields = ["type=bind", f"source={self.source}", f"target={self.target}"]
        if not self.is_writable:
            fields.append("readonly")
        line = io.StringIO()
        csv.writer(line).writerow(fields)
        return "--mount=" + line.getvalue().removesuffix("\r\n")


@dataclass(frozen=True)
class ContainerEngine:
    """This is a Docker or a Podman that answers."""

    program: str
    name: str
    """This is `docker` or `podman`, whatever the program is called."""
    is_rootless: bool

    @property
    def user_ids(self) -> tuple[int, int]:
        """Return the user and the group that stand for the caller in a container."""
        if self.is_rootless:
            return 0, 0
        return os.getuid(), os.getgid()

    def run(self, *words: str | Path) -> process.Finished:
        """Run one of the engine's commands, which may fail."""
        return process.run([self.program, *words], check=False)

    def image_id(self, image: str) -> str:
        """Return an image's id, or nothing if the engine does not have the image."""
        return self.run("image", "inspect", "--format={{.Id}}", image).stdout.strip()

    def command(
        self,
        image: str,
        words: Sequence[str],
        volumes: Iterable[Volume] = (),
        environment: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Return the command that runs a program in a new container, as the caller."""
        user, group = self.user_ids
        options = [*_OPTIONS, f"--user={user}:{group}", f"--entrypoint={words[0]}"]
        if not self.is_rootless:
            options += [f"--group-add={other}" for other in os.getgroups()]
        for name, value in (environment or {}).items():
            options.append(f"--env={name}={value}")
        by_target = {volume.target: volume for volume in volumes}
        options += [by_target[target].option for target in sorted(by_target)]
        return [self.program, "run", *options, image, *words[1:]]


def find() -> ContainerEngine:
    """Return the engine that the user's setting names, or else the first one that answers."""
    programs = ["docker", "podman"]
    if os.environ.get(SWITCH):
        programs = [os.environ[SWITCH]]
    complaints = []
    for program in programs:
        if not shutil.which(program):
            complaints.append(f"{program} is not installed")
            continue
        command = [program, "info", "--format={{json .}}"]
        answer = process.run(command, timeout=_SECONDS_TO_ANSWER, check=False)
        facts = {}
        if answer.stdout.startswith("{"):
            facts = json.loads(answer.stdout)
        if "host" in facts:
            return ContainerEngine(program, "podman", facts["host"]["security"]["rootless"])
        if facts.get("ServerVersion"):
            is_rootless = "name=rootless" in (facts.get("SecurityOptions") or [])
            return ContainerEngine(program, "docker", is_rootless)
        reason = " ".join(facts.get("ServerErrors") or []) or answer.stderr.strip()[-500:]
        complaints.append(f"{program}: {reason}")
    raise MissingError(
        "--docker needs Docker or Podman, and none answers",
        detail="\n".join(complaints),
        remedy="start one, or leave out --docker: the bundle is the same",
    )
