"""This module reads the home of the user's own conan, for its remotes, logins and network."""

import ast
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from buildctl.core import files
from buildctl.core.errors import UsageError

_CENTER = {"name": "conancenter", "url": "https://center2.conan.io", "verify_ssl": True}
_LOGINS = (
    ".conan.db",
    "credentials.json",
    "source_credentials.json",
    "extensions/plugins/auth_remote.py",
    "extensions/plugins/auth_source.py",
)
_BACKUP_SETTING = "core.sources:download_urls"
_NETWORK_SETTINGS = ("core.net.", "core.download:retry", _BACKUP_SETTING)


def remotes() -> list[dict[str, Any]]:
    """Return the user's remotes. Someone who has never run conan gets ConanCenter."""
    path = _home() / "remotes.json"
    if not path.is_file():
        return [_CENTER]
    try:
        return list(json.loads(path.read_bytes())["remotes"])
    except (ValueError, KeyError, TypeError) as cause:
        raise UsageError(
            f"{path} is damaged: {cause}", remedy="mend it, or name `conan.remotes`"
        ) from cause


def copy_to(home: Path) -> None:
    """Give another home the user's logins and network settings."""
    home.chmod(0o700)
    for name in _LOGINS:
        if (_home() / name).is_file():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_home() / name, home / name)
    # The file is a template, which may name files in the home that it was written for.
    prelude = f"{{% set conan_home_folder = {json.dumps(str(_home()))} %}}"
    (home / "global.conf").write_text("\n".join([prelude, *_network_settings()]))


def download_addresses(origin: list[str], sha256: str) -> list[str]:
    """Return where conan would look for a source, with the user's backup servers in their order."""
    servers = ["origin"]
    for line in _network_settings():
        name, _, value = line.partition("=")
        if name.strip() == _BACKUP_SETTING:
            with suppress(ValueError, SyntaxError, TypeError):
                servers = list(map(str, ast.literal_eval(value.strip()))) or servers
    addresses = []
    for server in servers:
        if server == "origin":
            addresses += origin
        else:
            addresses.append(f"{server.rstrip('/')}/{sha256}")
    return addresses


def _network_settings() -> list[str]:
    path = _home() / "global.conf"
    if not path.is_file():
        return []
    lines = path.read_text().splitlines()
    return [line for line in lines if line.strip().startswith(_NETWORK_SETTINGS)]


def _home() -> Path:
    return files.expand_home(os.environ.get("CONAN_HOME") or "~/.conan2")
