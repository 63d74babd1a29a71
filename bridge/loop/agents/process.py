"""An agent file in a process of its own, which can be ended whatever it is doing."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from bridge.loop.control import AgentError
from generator.errors import InputError

_GRACE_S = 3.0
_PIPE_BYTES = 1 << 20


class AgentProcess:
    """Both ends of the pipes are ours and the user's own code, so pickles on them let nothing new in."""

    def __init__(self, path: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "bridge.loop.agents.worker", str(path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A fixed hash seed fixes the order of the agent's sets, so that one seed gives one result.
            env={"PYTHONHASHSEED": "0", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._calls, self._replies = self._process.stdin, self._process.stdout
        if sys.platform == "linux":
            import fcntl

            # A frame then passes in a few writes. The system may refuse, which only costs time.
            with suppress(OSError):
                fcntl.fcntl(self._calls, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def call(self, name: str, *arguments: Any) -> Any:
        """Waits for the answer, or for the process's end."""
        try:
            pickle.dump((name, arguments), self._calls, pickle.HIGHEST_PROTOCOL)
            self._calls.flush()
            outcome, value = pickle.load(self._replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = self._process.wait()
            ending = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
            raise AgentError(f"its process died ({ending})") from None
        if outcome == "input":
            raise InputError(*value)
        if outcome == "agent":
            error = AgentError(value[0])
            error.add_note(value[1])
            raise error
        return value

    def stop(self, gently: bool) -> None:
        """Ends it and all that it started. `gently` first lets it exit by itself, which flushes its files."""
        if gently:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._calls.close()
                self._process.wait(_GRACE_S)
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        if gently:
            self._replies.close()
