"""The process of an agent file. It takes pickled calls from the run that started it, and answers each."""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

from bridge.loop.agents.files import files_beside, load_agent
from bridge.loop.agents.protocol import Host
from bridge.loop.agents.seeding import seed_all
from bridge.loop.control import AgentError
from generator.errors import InputError

_PR_SET_PDEATHSIG = 1


class _Worker:
    def ping(self) -> None:
        """Answers once Python has started, which the agent's time limit should not have to cover."""

    def load(self, path: Path, seed: int) -> None:
        seed_all(seed)
        self._path, self.host = path, Host(load_agent(path))

    def files(self) -> list[Path]:
        return files_beside(self._path)

    def handle(self, name: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
        try:
            return "done", getattr(self if hasattr(self, name) else self.host, name)(*arguments)
        except InputError as error:
            return "input", (error.cause, error.file, error.place)
        except AgentError as error:
            return "agent", (
                str(error),
                "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else "",
            )


def main() -> None:
    if sys.platform == "linux":
        # An agent that hangs in native code must not outlive a run that is killed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What the agent reads or prints must not get among the calls.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.argv[:] = sys.argv[1:]
    faulthandler.enable()
    worker = _Worker()
    while calls.peek(1):
        pickle.dump(worker.handle(*pickle.load(calls)), replies)
        replies.flush()


if __name__ == "__main__":
    main()
