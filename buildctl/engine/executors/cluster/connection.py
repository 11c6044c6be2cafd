"""This module connects to a Dask scheduler, and waits for tasks without waiting for ever."""

import asyncio
import logging
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed
from distributed.comm import core as comm

from buildctl.core.errors import BuildctlError, MissingError, UsageError

SECONDS_TO_JOIN = 10
"""A worker has this long to appear, so a script may start a cluster and build at once."""
_SECONDS_BETWEEN_CHECKS = 1
_SECONDS_TO_COLLECT = 60


def connect(address: str) -> Any:
    """Return a client. Dask's own settings say how long to wait, and give the certificates."""
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # Local inputs go with the tasks on purpose: unlike scattered data, they outlive any worker.
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        asyncio.run(_try_connection(address))
        return distributed.Client(address)  # type: ignore[no-untyped-call]
    except ValueError as cause:
        raise UsageError(
            f"`{address}` is no scheduler's address: {cause}",
            remedy="write it like tcp://HOST:8786",
        ) from cause
    except (OSError, RuntimeError, TypeError) as cause:
        raise MissingError(
            f"cannot connect to the Dask scheduler at {address}",
            detail=str(cause.__cause__ or cause),
            remedy="check that it runs and, for tls://, Dask's `distributed.comm.tls` settings",
        ) from cause


@contextmanager
def explaining_loss(address: str) -> Iterator[None]:
    """Turn what Dask raises when its scheduler has gone into an error for the user."""
    try:
        yield
    except (comm.CommClosedError, ConnectionError, CancelledError) as cause:
        raise MissingError(
            f"lost the Dask scheduler at {address}", remedy="check it, and run again"
        ) from cause


def wait_for(
    client: Any, future: Any, title: str, workers: list[str] | None, cancelled: threading.Event
) -> Any:
    """Return a task's value. Give up once none of the workers that may run it is left."""
    last_seen = time.monotonic()
    while not cancelled.is_set():
        # A task that is done may time out too, if its worker has just died and it is run again.
        with suppress(TimeoutError):
            distributed.wait([future], _SECONDS_BETWEEN_CHECKS)  # type: ignore[no-untyped-call]
            return _value(future, title)
        alive = set(client.nthreads())
        if alive.intersection(workers or alive):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > SECONDS_TO_JOIN:
            raise MissingError(
                f"every worker that can build {title} has gone", remedy="start one, and run again"
            )
    raise CancelledError


def _value(future: Any, title: str) -> Any:
    try:
        return future.result(_SECONDS_TO_COLLECT)
    except (TimeoutError, comm.CommClosedError, CancelledError):
        raise
    except Exception as cause:
        raise BuildctlError(
            f"the cluster could not build {title}",
            detail=f"{type(cause).__name__}: {cause}",
            remedy="look at the logs of the scheduler and the workers",
        ) from cause


async def _try_connection(address: str) -> None:
    """A client that has failed to connect hangs for a minute when it is collected."""
    settings = distributed.Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    connection = await comm.connect(address, **settings)  # type: ignore[no-untyped-call]
    await connection.close()
