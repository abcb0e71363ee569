"""A single-thread executor for code that may never return."""

import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from sys import monitoring
from typing import Any

MONITORING_TOOL_ID = 4  # Not reserved for debuggers, coverage, profilers or optimizers.
JobQueue = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
_cancelled_threads: set[int] = set()


class JobCancelled(BaseException):
    """Raised in a job whose executor was cancelled."""


class DaemonExecutor:
    """Runs all jobs on one thread, as GPU libraries require. Unlike a thread pool, it never blocks exit."""

    def __init__(self, name: str) -> None:
        self._jobs: JobQueue = SimpleQueue()
        self._thread = threading.Thread(target=_run_jobs, args=(self._jobs,), name=name, daemon=True)
        self._thread.start()
        self._shutdown = weakref.finalize(self, self._jobs.put, None)

    def submit[T](self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    def cancel(self) -> None:
        """Raise `JobCancelled` at the next line or loop iteration of a function on the job's stack.

        An endless loop would otherwise compete with the engine for the GIL for the rest of the run.
        """
        if self._shutdown.alive and (thread_id := self._thread.ident):
            if monitoring.get_tool(MONITORING_TOOL_ID) is None:
                monitoring.use_tool_id(MONITORING_TOOL_ID, "assistive")
            _cancelled_threads.add(thread_id)
            line, jump = monitoring.events.LINE, monitoring.events.JUMP
            for event in (line, jump):
                monitoring.register_callback(MONITORING_TOOL_ID, event, _raise_if_cancelled)
            for frame, _ in traceback.walk_stack(sys._current_frames()[thread_id]):
                monitoring.set_local_events(MONITORING_TOOL_ID, frame.f_code, line | jump)
            monitoring.restart_events()
            self._shutdown()


def _raise_if_cancelled(*_: object) -> object:
    if threading.get_ident() in _cancelled_threads:
        _cancelled_threads.remove(threading.get_ident())
        raise JobCancelled
    return None if _cancelled_threads else monitoring.DISABLE


def _run_jobs(jobs: JobQueue) -> None:
    with suppress(JobCancelled):
        for job, future in iter(jobs.get, None):
            try:
                future.set_result(job())
            except BaseException as error:
                if not future.done():
                    future.set_exception(error)
            del job, future
        _raise_if_cancelled()  # The job may have returned just before `cancel`.
