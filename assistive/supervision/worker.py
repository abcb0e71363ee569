"""Runs a job on a thread or in a child process, with a command queue in and reports out."""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from assistive.common.errors import UserError
from assistive.supervision.threads import DaemonExecutor

Job = Callable[[SimpleQueue[Any], Callable[[Any], None]], None]
"""Takes a command queue, which ends with None, and a function that sends a report."""
FRAME_PIPE_BYTES = 1 << 20  # Linux's default limit. The usual 64 KiB splits a frame into many writes.
EXIT_TIMEOUT_S = 0.5  # For a worker that is idle or was killed.


class Worker:
    def __init__(self, name: str, job: Job, isolated: bool, max_reports: int | None = None) -> None:
        self.commands: SimpleQueue[Any] = SimpleQueue()
        self.has_exited = False
        self.error: Exception | None = None
        self._reports: deque[Any] = deque(maxlen=max_reports)
        self._changed = threading.Condition()
        self._process: subprocess.Popen[bytes] | None = None
        self._executor = DaemonExecutor(name)
        if not isolated:
            self._executor.submit(lambda: self._record_exit(run_job(job, self.commands, self._add_report)))
            return
        self.commands.put(sys.path)
        self.commands.put(job)
        self._process = process = subprocess.Popen(
            [sys.executable, "-m", "assistive.supervision.child", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONSAFEPATH": "1"},
            start_new_session=True,  # The terminal's Ctrl-C and Ctrl-Z must not reach the child.
            pipesize=FRAME_PIPE_BYTES if max_reports else -1,
        )
        self._executor.submit(lambda: self._read_reports(process))
        threading.Thread(target=self._write_commands, args=(process,), daemon=True).start()

    def take_reports(self, timeout_s: float) -> list[Any]:
        """Return the reports since the last call, waiting up to `timeout_s` for the first."""
        with self._changed:
            self._changed.wait_for(lambda: self._reports or self.has_exited, timeout_s)
            return [self._reports.popleft() for _ in range(len(self._reports))]

    def wait_for_exit(self, timeout_s: float = EXIT_TIMEOUT_S) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.has_exited, timeout_s)

    def stop(self, grace_period_s: float = 0) -> None:
        """End the command queue, and kill the worker unless it exits within `grace_period_s`."""
        self.commands.put(None)
        self.wait_for_exit(grace_period_s)
        if self._process is not None:
            self._process.kill()
        elif not self.has_exited:
            self._executor.cancel()

    def _add_report(self, report: Any) -> None:
        with self._changed:
            self._reports.append(report)
            self._changed.notify_all()

    def _record_exit(self, error: Exception | None) -> None:
        with self._changed:
            self.error, self.has_exited = error, True
            self._changed.notify_all()

    def _write_commands(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None
        with suppress(OSError), process.stdin as pipe:
            for command in iter(self.commands.get, None):
                pipe.write(pickle.dumps(command))
                pipe.flush()

    def _read_reports(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout is not None
        error: Exception | None = RuntimeError("its process died")
        with suppress(Exception), process.stdout as pipe:
            while not isinstance(message := pickle.load(pipe), Exception | None):
                self._add_report(message)
            error = message
        process.kill()
        process.wait()
        self._record_exit(error)


def run_job(job: Job, commands: SimpleQueue[Any], report: Callable[[Any], None]) -> Exception | None:
    """Run `job`. Return None, or its exception as a type that any process can unpickle."""
    try:
        job(commands, report)
    except BaseException as error:
        return error if isinstance(error, UserError) else RuntimeError(f"{type(error).__name__}: {error}")
    return None
