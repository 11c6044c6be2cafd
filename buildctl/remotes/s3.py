"""Keeps a remote in an S3 bucket. The keys, region and endpoint come from the AWS_* variables."""

import os
import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from buildctl.core import certificates, http
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.events import Task
from buildctl.remotes import transfer
from buildctl.remotes.address import Address, parse
from buildctl.remotes.object_store import ObjectStore, StoredObject
from buildctl.remotes.transfer import Consumer, Content, RetryPolicy, T

# S3 takes 10,000 parts, so this is enough for the largest bundle.
_PART_BYTES = 7 << 20
_SETTING_PATTERNS = {
    "access_key_id": "[!-~]+",
    "secret_access_key": ".+",
    "session_token": "[!-~]+",
    "region": r"[\w-]+",
}


class S3Remote(ObjectStore):
    """An S3 remote is an object store in a bucket, which it reaches through obstore."""

    def __init__(self, address: Address, policy: RetryPolicy) -> None:
        super().__init__(address.url)
        self.store = self._call("use", partial(_open, address, policy, policy.read_timeout))
        self.uploads = self._call("use", partial(_open, address, policy, policy.upload_timeout))

    def get(self, path: str, consume: Consumer[T]) -> T | None:
        """Stream an object to the consumer, if it is there."""

        def read() -> T | None:
            try:
                response = self.store.get(path)
            except FileNotFoundError as cause:
                if "NoSuchBucket" in str(cause):
                    raise
                return None
            # obstore resumes a broken download by itself.
            return consume(map(bytes, response.stream(transfer.CHUNK_BYTES)))

        return self._call("read from", read)

    def put(self, path: str, content: Content, task: Task) -> None:
        """Write an object, in parts if it is large."""

        def write() -> None:
            self.uploads.put(
                path,
                transfer.chunks_of(content, task),
                use_multipart=transfer.size_of(content) > _PART_BYTES,
                chunk_size=_PART_BYTES,
                max_concurrency=4,
            )

        self._call("write to", write)

    def create(self, path: str, content: bytes) -> bool:
        """Write an object on the condition that there is none."""

        def write() -> bool:
            try:
                self.store.put(path, content, mode="create")
            except exceptions.AlreadyExistsError:
                return False
            return True

        return self._call("write to", write)

    def list_objects(self, folder: str) -> list[StoredObject]:
        """List the objects whose keys start with the folder."""
        items = self._call("list", lambda: self.store.list(folder).collect())
        return [
            StoredObject(item["path"], item["size"], item["last_modified"].timestamp())
            for item in items
        ]

    def delete(self, path: str) -> None:
        """Remove an object."""
        self._call("delete from", partial(self.store.delete, path))

    def _call(self, verb: str, call: Callable[[], T]) -> T:
        """Call obstore, and explain its errors."""
        try:
            # A thread that waits inside obstore does not hear Ctrl-C.
            with transfer.thread_pool(1) as pool:
                return pool.submit(call).result()
        except (exceptions.BaseError, FileNotFoundError) as cause:
            is_about_a_local_file = bool(getattr(cause, "filename", None))
            if is_about_a_local_file:
                raise
            certificate = re.search(r"InvalidCertificate\(\s*(\w+)", str(cause))
            if certificate:
                raise http.untrusted_certificate(f"{verb} {self.url}", certificate[1]) from None
            # An S3 error repeats the request with its session token, so its text is not passed on.
            reason, remedy = _diagnose(str(cause))
            raise MissingError(f"cannot {verb} {self.url}: {reason}", remedy=remedy) from None


def _diagnose(message: str) -> tuple[str, str]:
    """Return the reason and the remedy for one of obstore's errors."""
    if "latest/api/token" in message:
        remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true"
        return "there are no AWS keys", remedy
    if "without LOCATION" in message:
        return "the bucket is in another region", "set AWS_REGION"

    status = re.search(r"status code: (\d{3}[\w ]*)", message)
    if status:
        reason = f"the server answered {status[1]}"
        code = re.search(r"<Code>(\w+)</Code>", message)
        if code:
            reason += f" ({code[1]})"
        return reason, _remedy_for_status(status[1])

    remedy = "check the network and AWS_ENDPOINT_URL, then run again"
    if "TimedOut" in message:
        return "it timed out", remedy
    causes = re.findall(r'message: "([^"]+)"', message)
    if causes:
        return causes[-1], remedy
    first_line = message.partition("\n")[0]
    return first_line.rpartition(" - ")[2], remedy


def _remedy_for_status(status: str) -> str:
    if status.startswith(("401", "403")):
        return "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what those keys may do"
    if status.startswith(("429", "5")):
        return "try again later"
    return "check the bucket's name, AWS_REGION and AWS_ENDPOINT_URL"


def _open(address: Address, policy: RetryPolicy, read_timeout: float) -> S3Store:
    """Make a client. The read timeout is apart from the policy, since uploads need a longer one."""
    # A transfer may take any time while it makes progress, but the library wants a limit.
    no_limit = timedelta(days=1)
    _check_endpoint("AWS_ENDPOINT_URL")
    _check_endpoint("AWS_ENDPOINT_URL_S3")
    authorities = certificates.bundle(os.environ.get("AWS_CA_BUNDLE"))
    client_options: Any = {
        # Plain HTTP is used only with an endpoint that the user has spelt so.
        "allow_http": True,
        "connect_timeout": timedelta(seconds=policy.connect_timeout),
        "read_timeout": timedelta(seconds=read_timeout),
        "timeout": no_limit,
        "root_certificate": Path(authorities).read_bytes(),
    }
    return S3Store(
        address.host,
        prefix=address.path or None,
        client_options=client_options,
        retry_config={
            "max_retries": policy.attempts - 1,
            "backoff": {"init_backoff": timedelta(seconds=0.5)},
            "retry_timeout": no_limit,
        },
        **_settings(address),
    )


def _settings(address: Address) -> dict[str, Any]:
    """Return the keys and region, checked, since obstore panics on what no request can hold."""
    given = {name: os.environ.get(f"AWS_{name.upper()}", "") for name in _SETTING_PATTERNS}
    if address.login:
        given["access_key_id"], given["secret_access_key"] = address.login
    settings = {}
    for name, text in given.items():
        # A pasted secret often comes with a line end.
        value = text.strip()
        if not value:
            continue
        if not re.fullmatch(_SETTING_PATTERNS[name], value, re.ASCII):
            raise UsageError(f"AWS_{name.upper()} is not well formed", remedy="check its value")
        settings[name] = value
    return settings


def _check_endpoint(variable: str) -> None:
    if variable in os.environ and not _is_endpoint(os.environ[variable]):
        raise UsageError(
            f"{variable} is not an address",
            remedy="write it like https://s3.example.com, or unset it",
        )


def _is_endpoint(text: str) -> bool:
    try:
        parse(text)
    except UsageError:
        return False
    # The range is printable ASCII without `@`, since an endpoint takes no login.
    return bool(re.fullmatch(r"https?://[!-?A-~]+", text))
