"""Takes each tick from the client's thread and keeps it until it is read."""

import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from bridge.sources.carla.connection import SimulatorError

MAX_UNREAD_TICKS = 20_000
_RELEASE_S = 1.0


class Callback:
    """A function for the client to call, whose release can be awaited.

    The interpreter aborts if it exits while one of the client's threads is still in a callback.
    """

    def __init__(self) -> None:
        self._released = threading.Event()

    def wrap(self, function: Callable[[Any], None]) -> Callable[[Any], None]:
        """The client must be the only holder of the result."""

        def call(data: Any) -> None:
            function(data)

        weakref.finalize(call, self._released.set)
        return call

    def await_release(self) -> None:
        self._released.wait(_RELEASE_S)


class Arrival(NamedTuple):
    snapshot: Any
    light_states: dict[int, int]
    """By actor id. A snapshot does not tell them, and the lights themselves only ever tell the latest."""


class Feed:
    """Every tick of one episode from now on, whoever ticks."""

    def __init__(self, world: Any, lights: dict[int, Any]) -> None:
        self.lights = lights
        """Actors by id. Replace it rather than change it, since the client's thread reads it."""
        self.latest_frame = -1
        self._world, self._episode, self._overflowed = world, world.id, False
        self._arrivals: queue.SimpleQueue[Arrival] = queue.SimpleQueue()
        self._callback = Callback()
        self._subscription: int | None = world.on_tick(self._callback.wrap(self._arrive))

    def _arrive(self, snapshot: Any) -> None:
        if snapshot.id != self._episode or snapshot.frame <= self.latest_frame or self._overflowed:
            return
        if self._arrivals.qsize() >= MAX_UNREAD_TICKS:
            self._overflowed = True
            return
        self.latest_frame = snapshot.frame
        self._arrivals.put(Arrival(snapshot, self.light_states(snapshot.frame)))

    def light_states(self, frame: int) -> dict[int, int]:
        """Empty if the world has moved on from that frame."""
        states = {actor_id: int(light.state) for actor_id, light in self.lights.items()}
        return states if self._world.get_snapshot().frame == frame else {}

    def take(self, wait_s: float) -> Arrival | None:
        if self._overflowed and self._arrivals.empty():
            raise SimulatorError(f"the world ran more than {MAX_UNREAD_TICKS} ticks ahead of their reader")
        try:
            return self._arrivals.get(timeout=wait_s)
        except queue.Empty:
            return None

    @property
    def world_was_replaced(self) -> bool:
        """Loading a world silently removes every callback."""
        return self._world.get_snapshot().id != self._episode

    def close(self) -> None:
        """What has arrived can still be taken."""
        if self._subscription is not None:
            self._world.remove_on_tick(self._subscription)
            self._subscription = None
            self._callback.await_release()
