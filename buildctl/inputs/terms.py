"""An SDK or a source may have licence terms that the user must accept before it is downloaded."""

import os
from collections.abc import Collection

from buildctl.core import digests, files
from buildctl.store.context import Context

VARIABLE = "BUILDCTL_ACCEPT_LICENSES"
"""This variable does the work of --accept-license, with names joined by commas."""


def is_accepted(context: Context, name: str, terms: str, accepted: Collection[str]) -> bool:
    """Tell whether the terms are accepted in this call, or were in an earlier one."""
    from_environment = os.environ.get(VARIABLE, "").replace(",", " ").split()
    if not terms or name in accepted or name in from_environment:
        return True
    return context.store.use("licenses", _entry_name(name, terms)).exists()


def remember(context: Context, name: str, terms: str) -> None:
    """Record in the store that the user has accepted the terms."""
    if terms:
        files.write(context.store.use("licenses", _entry_name(name, terms)), f"{terms}\n".encode())


def advice(name: str, terms: str) -> str:
    """Return the words that tell the user how to accept the terms."""
    return f"read {terms}, and add --accept-license {name}"


def _entry_name(name: str, terms: str) -> str:
    return f"{name}-{digests.of_data(terms)[:16]}"
