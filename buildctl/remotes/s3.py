"""A remote in an S3 bucket. Keys, region and endpoint come from the AWS_* variables, which obstore reads."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from buildctl.core.errors import MissingError, UsageError
from buildctl.core.events import Task
from buildctl.remotes.address import Address, parse
from buildctl.remotes.objects import Objects
from buildctl.remotes.remote import CHUNK, Consumer, Content, Patience, T, chunks_of, threads

# S3 takes 10,000 parts, so this is enough for the largest bundle.
_PART = 7 << 20
_SETTINGS = {
    "access_key_id": "[!-~]+",
    "secret_access_key": ".+",
    "session_token": "[!-~]+",
    "region": r"[\w-]+",
}
_KEYS = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what those keys may do"


class Bucket(Objects):
    def __init__(self, address: Address, patience: Patience) -> None:
        super().__init__(address.url)
        self.store = self._call("use", lambda: _connect(address, patience, patience.silence))
        self.uploads = self._call(
            "use", lambda: _connect(address, patience, patience.upload_silence)
        )

    def get(self, path: str, consume: Consumer[T]) -> T | None:
        def read() -> T | None:
            try:
                found = self.store.get(path)
            except FileNotFoundError as cause:
                if "NoSuchBucket" in str(cause):
                    raise
                return None
            # obstore resumes a broken download by itself.
            return consume(map(bytes, found.stream(CHUNK)))

        return self._call("read from", read)

    def put(self, path: str, content: Content, task: Task) -> None:
        large = isinstance(content, Path) and content.stat().st_size > _PART
        chunks = chunks_of(content, task)
        self._call(
            "write to",
            lambda: self.uploads.put(
                path, chunks, use_multipart=large, chunk_size=_PART, max_concurrency=4
            ),
        )

    def create(self, path: str, content: bytes) -> bool:
        def write() -> bool:
            with suppress(exceptions.AlreadyExistsError):
                return bool(self.store.put(path, content, mode="create"))
            return False

        return self._call("write to", write)

    def sizes(self, folder: str) -> dict[str, int]:
        return self._call(
            "list",
            lambda: {item["path"]: item["size"] for item in self.store.list(folder).collect()},
        )

    def _call(self, verb: str, call: Callable[[], T]) -> T:
        try:
            # A thread that waits inside obstore does not hear Ctrl-C.
            with threads(1) as pool:
                return pool.submit(call).result()
        except (exceptions.BaseError, FileNotFoundError) as cause:
            if getattr(cause, "filename", None):
                raise
            # An S3 error's body repeats the request, session token included, so only its code is passed on.
            reason, remedy = _diagnose(str(cause))
            raise MissingError(f"cannot {verb} {self.url}: {reason}", remedy=remedy) from None


def _diagnose(message: str) -> tuple[str, str]:
    if "latest/api/token" in message:
        return (
            "there are no AWS keys",
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true",
        )
    if "without LOCATION" in message:
        return "the bucket is in another region", "set AWS_REGION"
    if status := re.search(r"status code: ((\d)\d\d[\w ]*)", message):
        code = re.search(r"<Code>(\w+)</Code>", message)
        remedy = (
            _KEYS if status[1].startswith(("401", "403")) else
            "try again later" if status[1].startswith(("429", "5")) else
            "check the bucket's name, AWS_REGION and AWS_ENDPOINT_URL"
        )  # fmt: skip
        return f"the server answered {status[1]}" + (f" ({code[1]})" if code else ""), remedy
    deepest = re.findall(r'message: "([^"]+)"', message) or [
        message.partition("\n")[0].rpartition(" - ")[2]
    ]
    reason = "it timed out" if "TimedOut" in message else deepest[-1]
    return reason, "check the network and AWS_ENDPOINT_URL, then run again"


def _connect(address: Address, patience: Patience, silence: float) -> S3Store:
    client: Any = {
        # Plain HTTP is used only with an endpoint that the user has spelt so.
        "allow_http": True,
        "connect_timeout": timedelta(seconds=patience.connect),
        "read_timeout": timedelta(seconds=silence),
        "timeout": timedelta(days=1),
    }
    if authorities := os.environ.get("AWS_CA_BUNDLE"):
        client["root_certificate"] = Path(authorities).read_bytes()
    return S3Store(
        address.host,
        prefix=address.path or None,
        client_options=client,
        retry_config={
            "max_retries": patience.attempts - 1,
            "backoff": {"init_backoff": timedelta(seconds=0.5)},
            "retry_timeout": timedelta(days=1),
        },
        **_settings(address),
    )


def _settings(address: Address) -> dict[str, Any]:
    """obstore panics on what no request can hold, such as the line end that often comes with a pasted secret."""
    found = {name: os.environ.get(f"AWS_{name.upper()}", "") for name in _SETTINGS}
    if address.login:
        found["access_key_id"], found["secret_access_key"] = address.login
    settings = {name: value.strip() for name, value in found.items() if value.strip()}
    for name, value in settings.items():
        if not re.fullmatch(_SETTINGS[name], value, re.ASCII):
            raise UsageError(f"AWS_{name.upper()} is not well formed", remedy="check its value")
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        if name in os.environ and not _is_endpoint(os.environ[name]):
            raise UsageError(
                f"{name} is not an address",
                remedy="write it like https://s3.example.com, or unset it",
            )
    return settings


def _is_endpoint(text: str) -> bool:
    with suppress(UsageError):
        return bool(re.fullmatch(r"https?://[!-?A-~]+", text) and parse(text))
    return False
