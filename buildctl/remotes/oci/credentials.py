"""Finds the login for a registry in its URL, in the environment, or in Docker's settings."""

import os
import re

import msgspec

from buildctl.core import process
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.files import expand_home
from buildctl.remotes.address import Address, Login

REFRESH_TOKEN_USER = "<token>"
"""Docker gives this user name to a login whose password is a refresh token."""
_DOCKER_HUB = "https://index.docker.io/v1/"


class _StoredLogin(msgspec.Struct):
    """This is one server's entry in Docker's settings."""

    auth: bytes = b""
    username: str = ""
    password: str = ""
    identitytoken: str = ""

    def login(self) -> Login | None:
        """Return the login that the entry holds, in any of its three forms."""
        if self.identitytoken:
            return Login(REFRESH_TOKEN_USER, self.identitytoken)
        user, _, password = os.fsdecode(self.auth).partition(":")
        if user or self.username:
            return Login(user or self.username, password or self.password)
        return None


class _DockerConfig(msgspec.Struct, rename="camel"):
    """This is what buildctl reads of Docker's config.json."""

    auths: dict[str, _StoredLogin] | None = None
    creds_store: str = ""
    cred_helpers: dict[str, str] | None = None


class _HelperAnswer(msgspec.Struct, rename="pascal"):
    """This is what a credential helper prints."""

    username: str
    secret: str


def find_login(address: Address) -> Login | None:
    """Return the login for a registry, from the first place that has one."""
    from_environment = Login(
        os.environ.get("BUILDCTL_REGISTRY_USERNAME", ""),
        os.environ.get("BUILDCTL_REGISTRY_PASSWORD", ""),
    )
    given = address.login or from_environment
    if given.user:
        return Login(given.user, given.password or from_environment.password)
    return docker_login(address.host)


def docker_login(host: str) -> Login | None:
    """Return what `docker login` left for the host, in Docker's settings or with a helper."""
    config = _read_docker_config()
    server = _DOCKER_HUB if host == "docker.io" else host
    helper = (config.cred_helpers or {}).get(server, config.creds_store)
    if helper:
        login = _ask_helper(helper, server)
        if login:
            return login
    for name, stored in (config.auths or {}).items():
        stored_host = re.sub(r"^https?://|/.*", "", name)
        login = stored.login()
        if login and server in (name, stored_host):
            return login
    return None


def _read_docker_config() -> _DockerConfig:
    path = expand_home(os.environ.get("DOCKER_CONFIG") or "~/.docker") / "config.json"
    if not path.is_file():
        return _DockerConfig()
    try:
        text = path.read_text("utf-8-sig").strip()
        return msgspec.json.decode(text or "{}", type=_DockerConfig)
    except ValueError as cause:
        raise UsageError(
            f"{path} is damaged: {cause}", remedy="mend it, or remove it and run `docker login`"
        ) from None


def _ask_helper(helper: str, server: str) -> Login | None:
    program = f"docker-credential-{helper}"
    finished = process.run([program, "get"], feed=server.encode(), timeout=60, check=False)
    if finished.status and "credentials not found" in finished.stdout + finished.stderr:
        return None
    try:
        answer = msgspec.json.decode(finished.stdout, type=_HelperAnswer)
    except ValueError:
        # What it printed may be half a secret, so it is not shown.
        raise MissingError(
            f"{program} gave no credentials (status {finished.status})",
            remedy=f"see why with `echo {server} | {program} get`",
        ) from None
    if not answer.secret:
        return None
    return Login(answer.username, answer.secret)
