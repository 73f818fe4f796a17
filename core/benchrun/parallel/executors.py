"""Run shards in local processes or on a Dask cluster.

The task, the shards and the results are all sent as pickled bytes, so a worker needs no access to
this machine's files, and both kinds of worker behave alike.
"""

import os
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager
from importlib import import_module
from multiprocessing import resource_tracker
from typing import Any

import cloudpickle
import loky

from benchrun.datatypes.findings import BenchrunError, PluginError, UsageError
from benchrun.extras import import_optional
from benchrun.version import __version__

_CONNECT_TIMEOUT_SECONDS = 30

# The state of a worker process.
_lock = threading.Lock()
_unpickled_task: dict[str, Callable[[Any], Any]] = {}
_initial_task: list[bytes] = []


def map_on_workers(
    task: object, shards: Iterator[Any], jobs: int, scheduler: str | None, max_restarts: int
) -> Iterator[Any]:
    """Yield results in order. Few shards are in flight, so memory does not grow with the job."""
    pickled_task = cloudpickle.dumps(task)
    pool = _DaskPool(pickled_task, scheduler) if scheduler else _ProcessPool(pickled_task, jobs)
    # Each pickled shard is kept beside its future, to be sent again if its worker dies.
    in_flight: list[tuple[bytes, Any]] = []

    def pop_oldest_result() -> Any:
        for _ in range(max_restarts + 1):
            _, future = in_flight[0]
            try:
                result = future.result()
            except pool.worker_died:
                pool.restart()
                in_flight[:] = [(shard, pool.submit(shard)) for shard, _ in in_flight]
            else:
                del in_flight[0]
                return pickle.loads(result)
        raise BenchrunError(
            f"a worker died {max_restarts + 1} times on the same shard; "
            "try without --jobs or --scheduler"
        )

    with closing(pool):
        while True:
            try:
                shard = cloudpickle.dumps(next(shards))
            except StopIteration:
                break
            except BenchrunError:
                # In a single process, an error in an earlier shard would be raised first.
                while in_flight:
                    yield pop_oldest_result()
                raise
            in_flight.append((shard, pool.submit(shard)))
            if len(in_flight) > 2 * pool.size:
                yield pop_oldest_result()
        while in_flight:
            yield pop_oldest_result()


def _run_shard(version: str, task_id: str, task: bytes | None, shard: bytes) -> Any:
    """Run the task on `shard`, in a worker. `task` is `None` if the initializer stored it."""
    if version != __version__:
        raise UsageError(f"a worker has benchrun {__version__}; expected {version}")
    with _lock:  # a Dask worker may have several threads, and plugins need not be thread-safe
        if task_id not in _unpickled_task:
            _unpickled_task.clear()
            _unpickled_task[task_id] = pickle.loads(task or _initial_task[0])
        result = _unpickled_task[task_id](pickle.loads(shard))
    try:
        return cloudpickle.dumps(result)
    except (TypeError, pickle.PicklingError) as error:
        raise PluginError(f"the plugin's `Score.keep` cannot be pickled: {error}") from error


def _start_local_worker(task: bytes, parent_pid: int) -> None:
    """Store `task`, and start a thread that exits the worker if its parent is killed."""
    _initial_task[:] = [task]

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def _block_interrupts() -> Iterator[None]:
    """Block SIGINT. Workers inherit the signal mask, so only the parent receives Ctrl-C."""
    if os.name != "posix":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


class _ProcessPool:
    """Local workers. loky starts them without re-running the user's script, and detects crashes."""

    worker_died = BrokenExecutor

    def __init__(self, task: bytes, jobs: int) -> None:
        self.size = jobs
        self._task = task
        self._start()

    def submit(self, shard: bytes) -> Any:
        try:
            with _block_interrupts():  # loky starts its workers on submit
                return self._pool.submit(_run_shard, __version__, "", None, shard)
        except BrokenExecutor as error:
            # Report it with this shard's result, where all worker deaths are handled.
            failed: Future[bytes] = Future()
            failed.set_exception(error)
            return failed

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _start(self) -> None:
        if os.name == "posix":
            resource_tracker.ensure_running()  # starting it later would unblock Ctrl-C
        self._pool = loky.ProcessPoolExecutor(
            self.size, initializer=_start_local_worker, initargs=(self._task, os.getpid())
        )


class _DaskPool:
    """Workers on a Dask cluster."""

    def __init__(self, task: bytes, address: str) -> None:
        dask = import_optional("distributed", "dask", "--scheduler")
        self.worker_died = dask.KilledWorker
        try:
            self._client = dask.Client(
                address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach the Dask scheduler at {address}: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            self.close()
            raise UsageError(f"the Dask scheduler at {address} has no worker") from None
        self._require_benchrun(address)
        self.size = len(self._client.nthreads())
        self._task_id = uuid.uuid4().hex
        # Data sent with `scatter` is lost when its worker dies. A submitted value is recomputed.
        self._task = self._client.submit(bytes, task, pure=False)

    def _require_benchrun(self, address: str) -> None:
        """Raise `UsageError` unless each worker and the scheduler can import benchrun.

        The scheduler needs it because it also unpickles each task.
        """

        # A nested function is pickled by value, so it runs where benchrun is absent.
        def get_import_error() -> str | None:
            try:
                import_module("benchrun.version")
            except ImportError as error:
                return str(error)
            return None

        errors = [("a worker", error) for error in self._client.run(get_import_error).values()]
        errors.append(("the scheduler", self._client.run_on_scheduler(get_import_error)))
        for node, error in errors:
            if error:
                self.close()
                raise UsageError(
                    f"{node} of the Dask cluster at {address} cannot import benchrun ({error}); "
                    f"install benchrun-eval=={__version__} on the scheduler and on every worker"
                )

    def submit(self, shard: bytes) -> Any:
        arguments = (__version__, self._task_id, self._task, shard)
        return self._client.submit(_run_shard, *arguments, pure=False)

    def restart(self) -> None:
        """Do nothing: the cluster replaces its own workers."""

    def close(self) -> None:
        self._client.close()
