"""A vendor's SDK is found on this machine or downloaded, and is known by its content."""

from buildctl.inputs.sdks.content import Sdk, forbidden_digests, is_unchanged, restricted_digests
from buildctl.inputs.sdks.locating import SdkStatus, available, check, locate

__all__ = [
    "Sdk",
    "SdkStatus",
    "available",
    "check",
    "forbidden_digests",
    "is_unchanged",
    "locate",
    "restricted_digests",
]
