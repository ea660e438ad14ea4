"""Where shards run: in this process, in local worker processes or on a Dask cluster."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from operator import length_hint
from typing import Any, ParamSpec, TypeVar

from pipeline.errors import CacheleakError

Progress = Callable[[str, int, int], None]  # stage, done, total
Arguments = ParamSpec("Arguments")
Shard = TypeVar("Shard")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 30


class Workers(Executor):
    """An executor that knows its size. Without a pool, it runs each task at once in this process."""

    def __init__(self, pool: Executor | None = None, count: int = 1, remote: bool = False) -> None:
        self.pool, self.count, self.remote = pool, count, remote

    def submit(
        self, function: Callable[Arguments, Outcome], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Outcome]:
        if self.pool:
            return self.pool.submit(function, *args, **kwargs)
        future: Future[Outcome] = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """No process starts until a task is submitted. `workers` defaults to the cores available."""
    count = workers or available_cores()
    # Polars reads this when it first works. Threads beyond the cores asked for only spin.
    os.environ.setdefault("POLARS_MAX_THREADS", str(count))
    if scheduler:
        with _cluster(scheduler) as cluster:
            yield cluster
    elif count == 1:
        yield Workers()
    else:
        with _processes(count) as processes:
            yield processes


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(executor: Executor | None) -> int:
    return executor.count if isinstance(executor, Workers) else 1 if executor is None else available_cores()


def runs_here(executor: Executor | None, shards: int) -> bool:
    """Whether that many shards run in this process. One is not worth starting a worker for."""
    if isinstance(executor, Workers):
        return executor.pool is None or (shards <= 1 and not executor.remote)
    return executor is None


def run_shards(
    executor: Executor | None, function: Callable[[Shard], Outcome], shards: Iterable[Shard], count: int | None = None
) -> Iterator[Outcome]:
    """Each shard's outcome, in order. A cluster may run a shard twice, so that must be harmless.

    Large shards can be made as they are needed, by an iterator that comes with its `count`.
    """
    if executor is None or runs_here(executor, length_hint(shards) if count is None else count):
        yield from map(function, shards)
        return
    try:
        yield from map_ahead(executor, function, shards, ahead=worker_count(executor) * (4 if count is None else 1))
    except BrokenExecutor as error:
        raise CacheleakError(
            "A worker process was killed, probably for lack of memory. Nothing was lost: rerun with fewer --workers."
        ) from error


def map_ahead(
    executor: Executor, function: Callable[[Shard], Outcome], items: Iterable[Shard], ahead: int
) -> Iterator[Outcome]:
    """Like `Executor.map`, but holding at most `ahead` outcomes that have not been asked for."""
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def _processes(count: int) -> Iterator[Workers]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forking is unsafe once Polars has started its threads.
    context = multiprocessing.get_context("spawn")
    leash, held = context.Pipe(duplex=False)
    threads = max(1, available_cores() // count)
    pool = ProcessPoolExecutor(count, context, _start_worker, (threads, leash))
    with leash, held:
        try:
            yield Workers(pool, count)
        except BaseException:
            held.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(threads: int, leash: Any) -> None:
    """The leash is a pipe that closes when the job fails or is killed, so that no worker outlives it."""

    def end_with_job() -> None:
        leash.poll(None)
        os._exit(1)

    os.environ["POLARS_MAX_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_job, daemon=True).start()


@contextmanager
def _cluster(scheduler: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise CacheleakError("--scheduler needs Dask. Install it with: pip install distributed") from error

    dask: Any = distributed
    try:
        client = dask.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CacheleakError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise CacheleakError(f"The Dask scheduler at {scheduler} has no workers.") from error
        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()), remote=True)
        except dask.KilledWorker as error:
            raise CacheleakError(
                f"Several workers of {scheduler} died on one shard, probably for lack of memory. "
                "Nothing was lost: give each worker thread 2 GB and rerun."
            ) from error
