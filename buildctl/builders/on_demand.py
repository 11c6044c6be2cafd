"""qemu and the build machine's compiler are installed or checked only when a build runs them.

The script that stands for such a program then asks for it and waits, so the build goes on from
where it was.
"""

import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from buildctl.core.process import Process
from buildctl.isolation.world import World
from buildctl.recipe.roles import CondaRole

Install = Callable[[CondaRole], object]
_SECONDS_BETWEEN_LOOKS = 0.05


class OnDemand:
    """This installs one build's missing programs as the build asks for them."""

    def __init__(self, world: World, install: Install) -> None:
        self._install = install
        self._missing = [role for role in CondaRole if role.is_on_demand and role in world.mounts]
        self._world = world

    def shell_guard(self, role: CondaRole) -> str:
        """Return the lines with which a script waits until the role's packages are there."""
        wanted = shlex.quote(str(self._marker("wanted", role)))
        ready = shlex.quote(str(self._marker("ready", role)))
        return f": > {wanted}\nuntil [ -e {ready} ]; do sleep {_SECONDS_BETWEEN_LOOKS}; done\n"

    def provide(self, role: CondaRole) -> None:
        """Install a role's packages, and let the scripts that wait for them go on."""
        self._install(role)
        self._world.real(self._marker("ready", role)).mkdir(exist_ok=True)

    @contextmanager
    def serve(self, command: Process) -> Iterator[None]:
        """Install what a command asks for while it runs. A failure to do so ends the command."""
        if not self._missing:
            yield
            return
        finished = threading.Event()
        with ThreadPoolExecutor(1) as background:
            watching = background.submit(self._watch, command, finished)
            try:
                yield
            finally:
                finished.set()
            watching.result()

    def _watch(self, command: Process, finished: threading.Event) -> None:
        markers = {role: self._world.real(self._marker("wanted", role)) for role in self._missing}
        try:
            while not finished.wait(_SECONDS_BETWEEN_LOOKS):
                for role in list(self._missing):
                    if markers[role].exists():
                        self.provide(role)
                        self._missing.remove(role)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGTERM)
            raise

    def _marker(self, state: str, role: CondaRole) -> Path:
        return self._world.root / f".{state}-{role}"
