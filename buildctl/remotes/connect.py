"""Chooses the kind of remote for a URL."""

from pathlib import Path

from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.remotes import transfer
from buildctl.remotes.address import URL_FORMS, parse
from buildctl.remotes.remote import Remote


def connect(
    url: str | Path, *, for_writing: bool = False, policy: transfer.RetryPolicy | None = None
) -> Remote:
    """Return the remote at the URL, without sending it a request yet."""
    address = parse(url)
    policy = policy or transfer.DEFAULT_POLICY
    # Each kind is imported only when it is used, since a folder needs no HTTP library.
    if not address.scheme:
        from buildctl.remotes.folder import FolderRemote

        return FolderRemote(expand_home(address.path))
    if address.scheme == "s3":
        from buildctl.remotes.s3 import S3Remote

        return S3Remote(address, policy)
    if address.scheme in ("oci", "oci+http", "oci+https"):
        from buildctl.remotes.oci.repository import OciRemote

        return OciRemote(address, policy, for_writing=for_writing)
    if address.scheme in ("http", "https"):
        from buildctl.remotes.web import WebRemote

        return WebRemote(address, policy)
    raise UsageError(f"{address.url} cannot hold bundles", remedy=URL_FORMS)
