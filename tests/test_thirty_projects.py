"""Real projects give the same bytes for two users, and the audit is right about their files."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests import support
from tests.audit import real_loader

pytestmark = pytest.mark.slow

PROJECTS = yaml.load((support.DATA / "real/thirty.yaml").read_text(), yaml.BaseLoader)
OTHER_USER = 4321


@pytest.fixture(scope="module")
def other_home():
    """Give a folder of another user's, which will hold a store with toolchains of its own."""
    support.require(os.getuid() == 0, "needs root, to become another user")
    with tempfile.TemporaryDirectory(prefix="the home of another user ", dir="/tmp") as folder:
        os.chown(folder, OTHER_USER, OTHER_USER)
        yield Path(folder)


def as_other_user(home):
    """Give the words that run a command as the other user, with another umask.

    Python may be installed in root's home, so the command sees that one folder of it.
    """
    python, held = shlex.quote(sys.base_prefix), shlex.quote(str(home / "python"))
    script = f"""
        case {python} in /root/*)
          mkdir -p {held}; mount --bind {python} {held}; mount -t tmpfs -o mode=755 none /root
          mkdir -p {python}; mount --bind {held} {python}
        esac
        umask 077
        exec setpriv --reuid={OTHER_USER} --regid={OTHER_USER} --clear-groups "$@"
    """
    return ("unshare", "--mount", "sh", "-ec", script, "sh")


@pytest.mark.parametrize("name", PROJECTS)
def test_the_bytes_are_the_same_and_the_loader_agrees_with_the_audit(name, cli, other_home):
    project = PROJECTS[name]
    source = {"url": project["url"], "sha256": project["sha256"]}
    recipe = {"schema": 1, "name": name, "version": 1, "sources": {name: source}}
    files = {"recipe.yaml": json.dumps(recipe | {"cmake": project["cmake"]})}
    built = cli.build(support.write(cli.cwd, files), "--arch", "aarch64")

    other = support.Cli(support.write(other_home / name, files), other_home / "a/deeper/store")
    again = other.build(
        *("--arch", "aarch64", "--out", other_home / "dist"),
        prefix=as_other_user(other_home),
        env={"HOME": str(other_home), "TZ": "Asia/Tokyo"},
    )
    assert again["path"].stat().st_uid == OTHER_USER
    assert again["sha256"] == built["sha256"]

    comparison = real_loader.compare(built["path"])
    assert comparison.agree, comparison
    print(f"{name}: {comparison.files} programs and libraries")
