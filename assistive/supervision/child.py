"""The entry point of a `Worker` process. Reads pickled commands on stdin and writes reports on stdout."""

import faulthandler
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from assistive.supervision.worker import run_job

SHUTDOWN_TIMEOUT_S = 12  # After the engine exits: enough to announce that, and a bound on a hung job.


def main() -> None:
    # Stopping a service signals all its processes. Only the engine handles that, and stops its children.
    for name in {"SIGTERM", "SIGINT", "SIGUSR1"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    logging.basicConfig(format="%(message)s")
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    commands: SimpleQueue[Any] = SimpleQueue()

    def send_report(message: Any) -> None:
        with suppress(BrokenPipeError):
            pickle.dump(message, pipe, protocol=5)
            pipe.flush()

    def read_commands() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                commands.put(pickle.load(sys.stdin.buffer))
        faulthandler.dump_traceback_later(SHUTDOWN_TIMEOUT_S, exit=True)
        commands.put(None)

    def load_and_run_job(*_: object) -> None:
        sys.path[:] = pickle.load(sys.stdin.buffer)
        job = pickle.load(sys.stdin.buffer)
        threading.Thread(target=read_commands, daemon=True).start()
        job(commands, send_report)

    send_report(run_job(load_and_run_job, commands, send_report))
    os._exit(0)  # A library's exit handler may hang.


if __name__ == "__main__":
    main()
