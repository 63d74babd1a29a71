"""CARLA's traffic manager, in a process of its own: when the server is lost, its thread aborts whatever it runs in.

Only the ticks of its own process step it, so that process does the ticking, once for each line that it is sent.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from bridge.sources.carla.connection import SimulatorError, SimulatorLostError, connect, simulator_calls

_START_S = 120.0
"""The manager first builds a map of its own, which is slow for a large town."""
_STOP_S = 5.0
_REPLY = "simreal:"


@dataclass(frozen=True)
class ManagerSettings:
    host: str
    port: int
    timeout_s: float
    manager_port: int
    seed: int


class Autopilot:
    """Drives vehicles in a synchronous world until `stop`."""

    def __init__(self, settings: ManagerSettings, vehicle_ids: list[int]) -> None:
        command = [sys.executable, "-m", __name__, json.dumps(vars(settings)), *map(str, vehicle_ids)]
        # A session of its own keeps Ctrl-C from it, so that it is stopped in its turn.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._reader, self._timeout_s = ThreadPoolExecutor(1), settings.timeout_s
        self._wait_s = _START_S + settings.timeout_s

    def tick(self) -> int:
        try:
            reply = self._reader.submit(self._exchange).result(self._wait_s)
        except (TimeoutError, BrokenPipeError):
            reply = None
        self._wait_s = self._timeout_s
        if isinstance(reply, int):
            return reply
        self._process.kill()
        if reply:
            raise SimulatorError(reply)
        raise SimulatorLostError(
            f"CARLA or its traffic manager gave no tick in {self._timeout_s:g} s: it has died or hung"
        )

    def stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=_STOP_S)
        self._process.kill()
        self._process.wait()
        self._reader.shutdown()

    def _exchange(self) -> int | str | None:
        """The frame, or what went wrong. The client library may print lines of its own."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(b"\n")
        lines = (line.decode(errors="replace") for line in self._process.stdout)
        return next((json.loads(line.removeprefix(_REPLY)) for line in lines if line.startswith(_REPLY)), None)


def _serve(settings: ManagerSettings, vehicle_ids: list[int]) -> None:
    client = connect(settings.host, settings.port, settings.timeout_s)
    with simulator_calls("running its traffic manager"):
        world, manager = client.get_world(), client.get_trafficmanager(settings.manager_port)
        manager.set_synchronous_mode(True)
        manager.set_random_device_seed(settings.seed)
        for vehicle in world.get_actors(vehicle_ids):
            vehicle.set_autopilot(True, settings.manager_port)
        for _ in sys.stdin:
            print(f"{_REPLY}{world.tick()}", flush=True)
        manager.set_synchronous_mode(False)
        manager.shut_down()


if __name__ == "__main__":
    try:
        _serve(ManagerSettings(**json.loads(sys.argv[1])), [int(word) for word in sys.argv[2:]])
    except SimulatorError as error:
        print(_REPLY + json.dumps(None if isinstance(error, SimulatorLostError) else str(error)), flush=True)
