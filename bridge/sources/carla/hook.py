"""The hook: each tick of a live world as labels, whoever ticks it."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from bridge.scene import MapElement, Origin, Rig
from bridge.sources.carla.actors import EGO_ROLES, road_users_text
from bridge.sources.carla.connection import (
    TIMEOUT_S,
    SimulatorError,
    SimulatorLostError,
    check_timeout,
    check_versions,
    simulator_calls,
)
from bridge.sources.carla.observer import Observer, Tick
from bridge.sources.opendrive import vector_map
from generator.errors import InputError

_POLL_S = 0.05
_IN_FLIGHT_S = 1.0


class Hook:
    """A context manager. `read` gives one tick, and iterating gives each until the ego or the world is gone."""

    def __init__(
        self,
        client: Any,
        *,
        ego: str | None = None,
        rig: Rig | None = None,
        map_file: Path | None = None,
        timeout_s: float = TIMEOUT_S,
        advance: Callable[[], int | None] | None = None,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        """`advance` is for the world's owner: it ticks and returns the frame, or returns None when there is no more.

        Once `stopped` returns true, the ticks that have arrived are the last.
        """
        check_timeout(timeout_s)
        self.ending: str | None = None
        """Why there are no more ticks."""
        self.listener: Callable[[Tick], object] | None = None
        """Is given every tick, also those that `read` passes over."""
        self._client, self._options, self._timeout_s = client, (ego, rig, map_file), timeout_s
        self._advance, self._stopped, self._awaited = advance, stopped, -1
        self._last: Tick | None = None
        self._map: tuple[MapElement, ...] | None = None

    def __enter__(self) -> Self:
        with simulator_calls("describing its world"):
            check_versions(self._client)
            self.observer = Observer(self._client.get_world(), *self._options)
        self._map = None
        return self

    def __exit__(self, *_: object) -> None:
        self.observer.feed.close()

    def __iter__(self) -> Iterator[Tick]:
        while tick := self._next():
            yield tick

    def read(self, frame: int | None = None) -> Tick:
        """The tick of that frame, as returned by `world.tick()`; with none, the oldest tick not yet read."""
        tick = None if frame is None else self._last
        while tick is None or (frame is not None and tick.source_frame < frame):
            if (tick := self._next(frame)) is None:
                raise SimulatorError(f"there are no more ticks: {self.ending}")
        if frame is not None and tick.source_frame != frame:
            raise InputError(f"frame {frame} is past, or had no ego: the hook is at frame {tick.source_frame}")
        return tick

    def catch_up(self) -> None:
        """Passes the ticks that have happened, and were not read, to the listener."""
        observer = self.observer
        latest = observer.world.get_snapshot().frame
        while not self.ending and max(observer.frame, observer.first_frame) < latest:
            if (arrival := observer.feed.take(_IN_FLIGHT_S)) is None:
                return
            self._deliver(observer.observe(arrival))

    @property
    def map(self) -> tuple[MapElement, ...]:
        """The HD map of the whole world."""
        if self._map is None:
            self._map = vector_map(self.observer.network)
        return self._map

    @property
    def origin(self) -> Origin:
        """The ego's name, and the repairs and notes so far."""
        observer = self.observer
        repairs = (*observer.network.repairs, *observer.repairs.sentences())
        return Origin((), observer.ego.name if observer.ego else None, repairs, observer.notes.sentences())

    def _next(self, wanted: int | None = None) -> Tick | None:
        began = heard = time.monotonic()
        while not self.ending:
            observer = self.observer
            if stopping := self._stopped():
                observer.feed.close()
            elif self._advance and observer.frame >= self._awaited and not observer.lost:
                if (awaited := self._advance()) is None:
                    self.ending = "the scenario ended"
                    break
                self._awaited, heard = awaited, time.monotonic()
            if arrival := observer.feed.take(0 if stopping or observer.lost else _POLL_S):
                if tick := self._deliver(observer.observe(arrival)):
                    return tick
                heard = time.monotonic()
                if heard - began > self._timeout_s or (wanted is not None and observer.frame >= wanted):
                    self._refuse_without_ego()
            elif stopping:
                self.ending = "interrupted"
            elif observer.lost:
                raise observer.lost
            elif observer.feed.world_was_replaced:
                self._follow_new_world()
                began = heard = time.monotonic()
            elif time.monotonic() - began > self._timeout_s and observer.ego is None and self._is_current():
                self._refuse_without_ego(time.monotonic() - heard)
            elif time.monotonic() - heard > self._timeout_s:
                raise SimulatorLostError(
                    f"CARLA sent no tick for {self._timeout_s:g} s: it has died or hung, or it is in synchronous mode "
                    "and no client ticks it"
                )
        return None

    def _is_current(self) -> bool:
        """Whether a tick has been seen, and none that we asked for is still to come."""
        return self.observer.frame >= max(self._awaited, 0)

    def _deliver(self, tick: Tick | None) -> Tick | None:
        observer = self.observer
        if tick is not None:
            self._last = tick
            if self.listener:
                self.listener(tick)
        elif observer.ego and observer.ego.id not in observer.cast.bodies:
            self.ending = "the ego was destroyed"
        return tick

    def _follow_new_world(self) -> None:
        """A scenario runner loads its town before it spawns the ego, so until then a new world is simply the one."""
        if self._last is None:
            self.__exit__()
            self.__enter__()
        else:
            self.ending = "another world was loaded"

    def _refuse_without_ego(self, silent_s: float = 0.0) -> None:
        if self.ending:
            return
        if ego := self.observer.ego:
            raise SimulatorError(f"the pose of the ego, id {ego.id}, is not finite")
        name = self._options[0]
        wanted = f"the role name {' or '.join(EGO_ROLES)}" if name is None else f"the role name or id {name!r}"
        there = road_users_text(body.description for body in self.observer.cast.bodies.values())
        cause = f"no vehicle or walker in CARLA has {wanted}; spawn one, or pick with --ego from: {there}"
        if silent_s > _IN_FLIGHT_S:
            cause += f". CARLA's last tick was {silent_s:.0f} s ago, so it may also have died or hung"
        raise InputError(cause)
