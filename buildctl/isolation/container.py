"""Docker or Podman: finding the one that answers, and the command that runs a container with no network."""

import csv
import io
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from buildctl.core import process
from buildctl.core.errors import MissingError

SWITCH = "BUILDCTL_ENGINE"
_PATIENCE = 60


@dataclass(frozen=True)
class Engine:
    program: str
    name: str
    """`docker` or `podman`, whatever the program is called."""
    is_rootless: bool

    def ask(self, *words: str | Path, check: bool = True) -> process.Finished:
        return process.run([self.program, *words], check=check)

    def image_id(self, image: str) -> str:
        """Empty if the engine does not have the image."""
        return self.ask("image", "inspect", "--format={{.Id}}", image, check=False).stdout.strip()

    def command(
        self,
        image: str,
        words: list[str],
        *,
        readable: Iterable[Path] = (),
        writable: Iterable[Path] = (),
        environment: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Runs as the caller. Everything keeps its path, so messages and the store mean the same on both sides."""
        # A rootless engine's root is the caller.
        user = "0:0" if self.is_rootless else f"{os.getuid()}:{os.getgid()}"
        options = [
            "--rm",
            "--interactive",
            "--pull=never",
            "--network=none",
            "--log-driver=none",
            f"--user={user}",
        ]
        options += [
            "--security-opt=no-new-privileges",
            "--security-opt=label=disable",
            f"--entrypoint={words[0]}",
        ]
        options += [] if self.is_rootless else [f"--group-add={group}" for group in os.getgroups()]
        options += [f"--env={name}={value}" for name, value in (environment or {}).items()]
        shown, own = set(readable), set(writable)
        options += [
            _mount(path, "readonly")
            for path in sorted(shown - own)
            if shown.isdisjoint(path.parents)
        ]
        options += [_mount(path) for path in sorted(own)]
        return [self.program, "run", *options, image, *words[1:]]


def find() -> Engine:
    complaints = []
    for program in [os.environ[SWITCH]] if os.environ.get(SWITCH) else ["docker", "podman"]:
        if not shutil.which(program):
            complaints.append(f"{program} is not installed")
            continue
        answer = process.run(
            [program, "info", "--format={{json .}}"], timeout=_PATIENCE, check=False
        )
        facts = json.loads(answer.stdout) if answer.stdout.startswith("{") else {}
        if "host" in facts:
            return Engine(program, "podman", facts["host"]["security"]["rootless"])
        if facts.get("ServerVersion"):
            return Engine(
                program, "docker", "name=rootless" in (facts.get("SecurityOptions") or [])
            )
        complaints.append(
            f"{program}: {' '.join(facts.get('ServerErrors') or []) or answer.stderr.strip()[-500:]}"
        )
    raise MissingError(
        "--docker needs Docker or Podman, and none answers",
        detail="\n".join(complaints),
        remedy="start one, or leave out --docker: the bundle is the same",
    )


def _mount(path: Path, *flags: str) -> str:
    # Both engines read this option as a line of CSV.
    csv.writer(line := io.StringIO()).writerow(
        ["type=bind", f"source={path}", f"target={path}", *flags]
    )
    return "--mount=" + line.getvalue().removesuffix("\r\n")
