"""Reaching a Dask cluster."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from featrank.errors import InputError
from featrank.facts import fact

CONNECT_SECONDS = 5
# Workers that were started with the scheduler, or started again by their nanny, may take a moment to register.
WORKER_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of a scheduler that has at least one worker."""
    try:
        import distributed
    except ImportError:
        raise InputError(fact("runner.no_dask")) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        with ThreadPoolExecutor(1) as pool:  # the caller may have an event loop of its own
            pool.submit(asyncio.run, asyncio.wait_for(_greet(address), CONNECT_SECONDS)).result()
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception:  # whatever else listens there fails in a way of its own
        raise InputError(fact("runner.no_scheduler", address=address)) from None
    with client:
        need_a_worker(client, address)
        yield client


def need_a_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(fact("runner.no_workers", address=address)) from None


async def _greet(address: str) -> None:
    """Dask's own timeout does not cover a server that accepts a connection and then says nothing."""
    from distributed.comm import connect
    from distributed.security import Security

    await (await connect(address, timeout=CONNECT_SECONDS, **Security().get_connection_args("client"))).close()
