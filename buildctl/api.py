"""This is the Python API. It has a function for each command, which is loaded at first use.

from buildctl import api

(bundle,) = api.build("executorch", arch="aarch64")
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from buildctl.core.errors import BuildctlError as BuildctlError
from buildctl.core.errors import MissingError as MissingError
from buildctl.core.errors import UsageError as UsageError
from buildctl.core.events import Reporter as Reporter
from buildctl.planning.request import Request as Request
from buildctl.store.context import Context as Context
from buildctl.store.store import Store as Store

if TYPE_CHECKING:
    from buildctl.workflows.audit import audit as audit
    from buildctl.workflows.build import build as build
    from buildctl.workflows.catalog import catalog as catalog
    from buildctl.workflows.diff import diff as diff
    from buildctl.workflows.doctor import doctor as doctor
    from buildctl.workflows.explain import explain as explain
    from buildctl.workflows.fetch import fetch as fetch
    from buildctl.workflows.gc import gc as gc
    from buildctl.workflows.inspect import inspect as inspect
    from buildctl.workflows.keygen import keygen as keygen
    from buildctl.workflows.lock import lock as lock
    from buildctl.workflows.new import new as new
    from buildctl.workflows.profile import profile as profile
    from buildctl.workflows.publish import publish as publish
    from buildctl.workflows.published import published as published
    from buildctl.workflows.pull import pull as pull
    from buildctl.workflows.reproduce import reproduce as reproduce
    from buildctl.workflows.run import run as run
    from buildctl.workflows.shell import shell as shell
    from buildctl.workflows.show import show as show
    from buildctl.workflows.sign import sign as sign
    from buildctl.workflows.test import test as test
    from buildctl.workflows.trim import trim as trim
    from buildctl.workflows.verify import verify as verify
    from buildctl.workflows.withdraw import withdraw as withdraw
else:

    def __getattr__(name: str) -> object:
        if name.startswith("_") or not find_spec(f"buildctl.workflows.{name}"):
            raise AttributeError(name)
        return getattr(import_module(f"buildctl.workflows.{name}"), name)
