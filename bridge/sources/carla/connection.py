"""Reaching the simulator, and turning the client's errors into ones that say what to do."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from generator.errors import InputError

HOST, PORT, TIMEOUT_S = "127.0.0.1", 2000, 10.0
MANAGER_PORT = 8000
MAX_TIMEOUT_S = 86_400.0
_ATTEMPT_S = 2.0
_RELEASE_OF_COMMIT = {"294096e": "0.9.16"}


class SimulatorError(OSError):
    """CARLA cannot be used, or refused a call. The command line prints it as one line and exits with status 1."""


class SimulatorLostError(SimulatorError):
    """CARLA has stopped answering."""


def import_carla() -> ModuleType:
    try:
        import carla
    except ImportError as error:
        raise SimulatorError(
            f"the carla package cannot be imported ({error}); install the simulator's version, as in "
            "`pip install carla==0.9.16`, which needs Python 3.12 or older on x86-64 Linux or Windows"
        ) from error
    return carla


@contextmanager
def simulator_calls(doing: str) -> Iterator[None]:
    """The client raises a bare RuntimeError for everything."""
    try:
        yield
    except RuntimeError as error:
        if waited := re.match(r"time-out of (\d+)ms", str(error)):
            raise SimulatorLostError(
                f"CARLA gave no answer in {int(waited[1]) / 1000:g} s while {doing}: it has died or hung"
            ) from error
        raise SimulatorError(f"CARLA failed while {doing}: {error}") from error


def check_timeout(timeout_s: float) -> None:
    if not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise InputError(f"timeout must be above 0 and at most {MAX_TIMEOUT_S:g} s, not {timeout_s:g}")


def check_port(port: int, name: str = "port") -> None:
    if not 0 < port < 65536:
        raise InputError(f"{name} must be from 1 to 65535, not {port}")


def connect(
    host: str = HOST, port: int = PORT, timeout_s: float = TIMEOUT_S, stopped: Callable[[], bool] = lambda: False
) -> Any:
    """A `carla.Client` whose server has answered and is of the same version. `stopped` interrupts the wait."""
    check_port(port)
    check_timeout(timeout_s)
    carla, deadline = import_carla(), time.monotonic() + timeout_s
    # In short attempts, because the client can neither be interrupted nor connect a second time.
    while (left_s := deadline - time.monotonic()) > 0:
        with suppress(SimulatorLostError), simulator_calls(f"connecting to {host}:{port}"):
            client = carla.Client(host, port)
            client.set_timeout(min(left_s, _ATTEMPT_S))
            check_versions(client)
            client.set_timeout(timeout_s)
            return client
        if stopped():
            raise KeyboardInterrupt
    raise SimulatorLostError(
        f"no CARLA server answered at {host}:{port} in {timeout_s:g} s; start one, or check --host and --port"
    )


def check_versions(client: Any) -> None:
    """Must come before `get_world`: the state stream of another version aborts the process."""
    ours, theirs = client.get_client_version(), client.get_server_version()
    release = _release(theirs)
    if ours != theirs and (release is None or release != _release(ours)):
        from_pypi = f", or `pip install carla=={release}`" if release else ""
        raise SimulatorError(
            f"the CARLA server is version {theirs} but the carla package is {ours}, and a mismatch crashes the client; "
            f"install the wheel in the simulator's PythonAPI/carla/dist{from_pypi}"
        )


def _release(version: str) -> str | None:
    """A build from source adds its commit to the release's number, or gives only the commit."""
    numbered = re.match(r"\d+\.\d+\.\d+", version)
    return numbered[0] if numbered else _RELEASE_OF_COMMIT.get(version[:7])
