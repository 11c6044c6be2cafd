"""Signing in to a registry: where the credentials are kept, and the basic and bearer challenges."""

import base64
import os
import re
from functools import cached_property
from urllib.request import parse_http_list, parse_keqv_list

import msgspec
import requests

from buildctl.core import process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.files import expand_home
from buildctl.remotes.address import Address, Login

_TOKEN_USER = "<token>"
"""Docker's user name for a refresh token."""
_HUB = "https://index.docker.io/v1/"


class _Stored(msgspec.Struct):
    auth: bytes = b""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _Config(msgspec.Struct, rename="camel"):
    auths: dict[str, _Stored] | None = None
    creds_store: str = ""
    cred_helpers: dict[str, str] | None = None


class _Helped(msgspec.Struct, rename="pascal"):
    username: str
    secret: str


class _Granted(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class SignIn(requests.auth.AuthBase):
    """Adds the answer to the registry's last challenge to each request that goes to the registry, and to no other."""

    def __init__(self, address: Address, origin: str, timeout: tuple[float, float]) -> None:
        self.address, self.origin, self.timeout = address, origin, timeout
        self.header = ""

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.header and self.is_registry(request.url or ""):
            request.headers["Authorization"] = self.header
        return request

    def is_registry(self, url: str) -> bool:
        return url.lower().startswith(f"{self.origin.lower()}/")

    @cached_property
    def login(self) -> Login | None:
        if (
            user := self.address.login[0]
            if self.address.login
            else os.environ.get("BUILDCTL_REGISTRY_USERNAME")
        ):
            given = self.address.login[1] if self.address.login else ""
            return user, given or os.environ.get("BUILDCTL_REGISTRY_PASSWORD", "")
        return stored(self.address.host)

    def answer(self, challenge: str) -> None:
        scheme, _, parameters = challenge.partition(" ")
        if scheme.lower() == "bearer":
            pairs = [pair for pair in parse_http_list(parameters) if pair.partition("=")[2]]
            self.header = f"Bearer {self._token(parse_keqv_list(pairs))}"
        elif self.login:
            self.header = "Basic " + base64.b64encode(os.fsencode(":".join(self.login))).decode()

    def refusal(self, what: str, status: int) -> MissingError:
        reason = "refused the credentials" if self.login else "wants credentials"
        return MissingError(
            f"cannot {what}: the registry {reason} ({status})",
            remedy=f"run `docker login {self.address.host}`, or set BUILDCTL_REGISTRY_USERNAME and "
            "BUILDCTL_REGISTRY_PASSWORD, for an account that may do this",
        )

    def _token(self, challenge: dict[str, str]) -> str:
        realm = challenge.get("realm") or ""
        if not realm.startswith(("https://", self.origin.partition("//")[0])):
            raise BuildctlError(
                f"{self.address.url} asks for credentials to be sent unencrypted, to {realm!r}",
                remedy="have its administrator give the token service an https address",
            )
        scopes = (challenge.get("scope") or f"repository:{self.address.path}:pull").split()
        query = {"service": challenge.get("service") or "", "scope": scopes}
        if self.login and self.login[0] == _TOKEN_USER:
            form = {
                "grant_type": "refresh_token",
                "refresh_token": self.login[1],
                "client_id": "buildctl",
            }
            form |= {"service": str(query["service"]), "scope": " ".join(scopes)}
            response = requests.post(realm, data=form, timeout=self.timeout, allow_redirects=False)
        else:
            response = requests.get(
                realm, params=query, auth=basic(self.login), timeout=self.timeout
            )
        if response.status_code in (400, 401, 403):
            raise self.refusal(f"sign in to {self.address.url}", response.status_code)
        response.raise_for_status()
        try:
            granted = msgspec.json.decode(response.content, type=_Granted)
        except ValueError:
            granted = _Granted()
        if not re.fullmatch(r"[!-~]+", token := granted.token or granted.access_token):
            raise requests.ConnectionError("its token service gave no token")
        return token


def stored(host: str) -> Login | None:
    """What `docker login` left for the host, in Docker's settings or with a credential helper."""
    path = expand_home(os.environ.get("DOCKER_CONFIG") or "~/.docker") / "config.json"
    if not path.is_file():
        return None
    try:
        config = msgspec.json.decode(path.read_text("utf-8-sig").strip() or "{}", type=_Config)
    except ValueError as cause:
        raise UsageError(
            f"{path} is damaged: {cause}", remedy="mend it, or remove it and run `docker login`"
        ) from None
    server = _HUB if host == "docker.io" else host
    if (helper := (config.cred_helpers or {}).get(server, config.creds_store)) and (
        login := _ask(helper, server)
    ):
        return login
    for name, found in (config.auths or {}).items():
        if server in (name, re.sub(r"^https?://|/.*", "", name)):
            user, _, password = os.fsdecode(found.auth).partition(":")
            if found.identitytoken:
                return _TOKEN_USER, found.identitytoken
            if user or found.username:
                return user or found.username, password or found.password
    return None


def _ask(helper: str, server: str) -> Login | None:
    program = f"docker-credential-{helper}"
    answer = process.run([program, "get"], feed=server.encode(), timeout=60, check=False)
    if answer.status and "credentials not found" in answer.stdout + answer.stderr:
        return None
    try:
        helped = msgspec.json.decode(answer.stdout, type=_Helped)
    except ValueError:
        # What it printed may be half a secret.
        raise MissingError(
            f"{program} gave no credentials (status {answer.status})",
            remedy=f"see why with `echo {server} | {program} get`",
        ) from None
    return (helped.username, helped.secret) if helped.secret else None


def basic(login: Login | None) -> requests.auth.HTTPBasicAuth | None:
    """As bytes, since requests would send text as Latin-1."""
    return (
        requests.auth.HTTPBasicAuth(os.fsencode(login[0]), os.fsencode(login[1])) if login else None
    )
