"""Answers a registry's challenges for a password or a bearer token."""

import re
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import parse_http_list, parse_keqv_list

import msgspec
import requests

from buildctl.core import http
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.remotes.address import Address, Login
from buildctl.remotes.oci import credentials
from buildctl.remotes.transfer import RetryPolicy


class _TokenAnswer(msgspec.Struct):
    """This is what a token service grants, under either of two names."""

    token: str = ""
    access_token: str = ""


class RegistryAuth(requests.auth.AuthBase):
    """This adds the answer to the last challenge to requests for the registry, and to no other."""

    def __init__(
        self, address: Address, origin: str, policy: RetryPolicy, *, for_writing: bool = False
    ) -> None:
        self.address = address
        self.origin = origin
        self.timeout = policy.for_reading
        self.for_writing = for_writing
        self.session = http.HttpSession()
        self.header = ""

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.header and self.is_registry(request.url or ""):
            request.headers["Authorization"] = self.header
        return request

    @cached_property
    def login(self) -> Login | None:
        """Return the user's login, which is looked for only once the registry asks for one."""
        return credentials.find_login(self.address)

    def is_registry(self, url: str) -> bool:
        """Tell whether the URL is on the registry itself, which may spell out its default port."""
        return _server_of(url) == _server_of(self.origin)

    def answer(self, challenge: str) -> None:
        """Work out the answer to a WWW-Authenticate header, for the requests that follow."""
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() == "bearer":
            pairs = [pair for pair in parse_http_list(rest) if pair.partition("=")[2]]
            self.header = f"Bearer {self._token(parse_keqv_list(pairs))}"
        elif self.login:
            self.header = http.basic_authorization(*self.login)

    def refusal(self, action: str, status: int) -> MissingError:
        """Return the error for a request that the registry did not allow."""
        reason = "refused the credentials" if self.login else "wants credentials"
        return MissingError(
            f"cannot {action}: the registry {reason} ({status})",
            remedy=f"run `docker login {self.address.host}`, or set BUILDCTL_REGISTRY_USERNAME and "
            "BUILDCTL_REGISTRY_PASSWORD, for an account that may do this",
        )

    def _token(self, challenge: dict[str, str]) -> str:
        realm = challenge.get("realm", "")
        registry_scheme = self.origin.partition("//")[0]
        if not realm.startswith(("https://", registry_scheme)):
            raise BuildctlError(
                f"{self.address.url} asks for credentials to be sent unencrypted, to {realm!r}",
                remedy="have its administrator give the token service an https address",
            )
        scope = challenge.get("scope") or f"repository:{self.address.path}:pull"
        service = challenge.get("service", "")
        if self.for_writing and "push" not in scope:
            # Quay refuses to read a new repository until a token to push has created it.
            response = self._request_token(
                realm, service, f"repository:{self.address.path}:pull,push"
            )
            if response.ok:
                return _token_in(response)
        response = self._request_token(realm, service, scope)
        if response.status_code in (400, 401, 403):
            raise self.refusal(f"sign in to {self.address.url}", response.status_code)
        response.raise_for_status()
        return _token_in(response)

    def _request_token(self, realm: str, service: str, scope: str) -> requests.Response:
        login = self.login
        if login and login.user == credentials.REFRESH_TOKEN_USER:
            form = {
                "grant_type": "refresh_token",
                "refresh_token": login.password,
                "client_id": "buildctl",
                "service": service,
                "scope": scope,
            }
            return self.session.post(realm, data=form, timeout=self.timeout, allow_redirects=False)
        query = {"service": [service], "scope": scope.split()}
        auth = http.basic_auth(login)
        return self.session.get(realm, params=query, auth=auth, timeout=self.timeout)


def _server_of(url: str) -> tuple[str, str]:
    """Return a URL's scheme, and its host with any port that is not the scheme's default."""
    parts = urlsplit(url.lower())
    default_port = ":443" if parts.scheme == "https" else ":80"
    return parts.scheme, parts.netloc.removesuffix(default_port)


def _token_in(response: requests.Response) -> str:
    try:
        answer = msgspec.json.decode(response.content, type=_TokenAnswer)
    except ValueError:
        answer = _TokenAnswer()
    token = answer.token or answer.access_token
    if not re.fullmatch(r"[!-~]+", token):
        raise requests.ConnectionError("its token service gave no token")
    return token
