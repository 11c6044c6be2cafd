"""Running the docs' commands as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests import support


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (support.ROOT / page).read_text())


def follow(cli, page, starts="buildctl ", swap=None, env=None):
    """Run the blocks that begin so, and give what they print.

    `swap` replaces the words that stand for something of the reader's own.
    """
    chosen = [block for block in blocks(page, "sh") if block.startswith(starts)]
    script = "".join(chosen)
    assert chosen
    for old, new in (swap or {}).items():
        assert old in script, old
        script = script.replace(old, str(new))
    return shell(cli, script, env=env)


def shell(cli, script, status=0, env=None):
    environment = cli.environment | (env or {})
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=cli.cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, script + done.stdout
    return done.stdout
