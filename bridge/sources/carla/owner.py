"""Owning a world: synchronous mode, a fixed step and spawned actors, all undone at the end."""

import logging
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Self

from bridge.scene.poses import Floats
from bridge.sources.carla.axes import pose_to_carla
from bridge.sources.carla.connection import SimulatorError, SimulatorLostError, import_carla, simulator_calls

LONGEST_STEP_S = 0.05
_LOST_TIMEOUT_S = 0.3

log = logging.getLogger("simreal")


def step_for(fps: float) -> float:
    """The longest step that physics is sound at and that puts a tick on every frame."""
    return 1 / fps / math.ceil(1 / fps / LONGEST_STEP_S - 1e-9)


def transform_of(world_from_body: Floats) -> Any:
    """A `carla.Transform`."""
    carla, (x, y, z, pitch, yaw, roll) = import_carla(), pose_to_carla(world_from_body)
    return carla.Transform(carla.Location(x, y, z), carla.Rotation(pitch=pitch, yaw=yaw, roll=roll))


class Owner:
    """A context manager. However its block ends, what it spawned is destroyed and the settings are put back."""

    def __init__(self, client: Any, step_s: float) -> None:
        self.client, self._step_s = client, step_s
        self._spawned: dict[int, Any] = {}
        self._undoing = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack, simulator_calls("switching to synchronous mode"):
            stack.push(self)
            self.world = self.client.get_world()
            self.library = self.world.get_blueprint_library()
            before, settings = self.world.get_settings(), self.world.get_settings()
            if before.synchronous_mode:
                log.warning("CARLA is already in synchronous mode; if another client ticks it, both now advance it")
            self.at_exit("put its settings back", lambda: self.world.apply_settings(before))
            self.at_exit("destroy the spawned actors", self._destroy_all)
            settings.synchronous_mode, settings.fixed_delta_seconds = True, self._step_s
            self.world.apply_settings(settings)
            stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, SimulatorLostError):
            # The requests are still sent, for a server that wakes up to act on.
            self.client.set_timeout(_LOST_TIMEOUT_S)
        self._undoing.close()

    def at_exit(self, doing: str, action: Callable[[], object]) -> None:
        """Later actions run first, and one that fails does not keep the others from running."""

        def attempt() -> None:
            try:
                with simulator_calls("cleaning up"):
                    action()
            except SimulatorError as error:
                self.client.set_timeout(_LOST_TIMEOUT_S)
                log.warning(f"could not {doing}: {error}")

        self._undoing.callback(attempt)

    def tick(self) -> int:
        with simulator_calls("ticking"):
            return self.world.tick()

    def spawn(self, type_id: str, attributes: Mapping[str, str], transform: Any, parent: Any = None) -> Any | None:
        """The new actor, or None if something is in its way."""
        with simulator_calls(f"spawning a {type_id}"):
            blueprint = self.library.find(type_id)
            for name, value in attributes.items():
                blueprint.set_attribute(name, value)
            try:
                actor = self.world.spawn_actor(blueprint, transform, attach_to=parent)
            except RuntimeError as error:
                if "collision" in str(error):
                    return None
                raise
        self._spawned[actor.id] = actor
        return actor

    def destroy(self, actor: Any) -> None:
        with simulator_calls("destroying an actor"):
            actor.destroy()
        del self._spawned[actor.id]

    def _destroy_all(self) -> None:
        # The newest go first, so sensors go before what carries them.
        if commands := [import_carla().command.DestroyActor(actor_id) for actor_id in reversed(self._spawned)]:
            self.client.apply_batch_sync(commands)
