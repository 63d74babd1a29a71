"""What turns the frames of a run into pictures: a model, or the shaded preview."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bridge.projection import Projector
from bridge.projection.projector import DEFAULT_SIZE
from bridge.projection.prompts import CAPTION_HZ
from bridge.scene import Poses, Scene
from bridge.scene.frames import Frame, joined
from generator.conditions import Conditions

if TYPE_CHECKING:
    from bridge.points import World
    from generator.sampling.video import Generator

PREVIEW = "preview"


class Picture(NamedTuple):
    index: int  # type: ignore[assignment]
    """Of the frame that it shows."""
    views: NDArray[np.uint8]
    """[V, H, W, 3], RGB."""


class Imager(Protocol):
    """Serves one run. Over it, `step` and `drain` together give one picture of each frame, in order."""

    size: tuple[int, int]
    newest: Picture
    """What the cameras show after a step. It is never missing, but may be of an earlier frame."""

    def step(self, frame: Frame) -> Picture | None:
        """Takes the next frame, and gives a picture if one is finished."""
        ...

    def drain(self) -> Iterator[Picture]: ...


class _Present:
    """A scene whose last frame is the present one, so that what draws scenes can draw a run as it happens.

    It is one object that changes, and holds no earlier frame: their rows all repeat the present.
    """

    def __init__(self, like: Scene) -> None:
        self.scene, self.index = replace(like), -1

    def advance(self, frame: Frame) -> int:
        self.index += 1
        count = self.index + 1
        vars(self.scene).update(
            time_s=np.broadcast_to(frame.time_s, count),
            ego=Poses(np.broadcast_to(frame.ego.position, (count, 3)), np.broadcast_to(frame.ego.rotation, (count, 4))),
            boxes=replace(frame.boxes, frame=frame.boxes.frame + self.index),
            lights=replace(frame.lights, frame=frame.lights.frame + self.index),
            weather=((0.0, frame.weather),),
        )
        return self.index


class RunProjector(Projector):
    """Each frame's layout is that which `Projector` gives for the last frame of the scene so far."""

    def __init__(
        self, like: Scene, size: tuple[int, int], prompt: str | None = None, world: "World | None" = None
    ) -> None:
        """`like` has the run's rig, map and frame rate. With `world`, the conditions have its points too."""
        self._world = world
        self._present, self._period = _Present(like), max(1, round(like.fps / CAPTION_HZ))
        super().__init__(self._present.scene, size, prompt)

    def prompts(self, frame: int) -> tuple[str, ...]:
        """The nearest captioned frame may be still to come, so the latest one holds."""
        return super().prompts(frame - frame % self._period)

    def step(self, frame: Frame) -> Conditions:
        index = self._present.advance(frame)
        conditions = self.window(index, index + 1)
        if self._world is None:
            return conditions
        from bridge.points.conditions import channels_of, with_points

        return with_points(conditions, [channels_of(self._present.scene, self._views, index, self._world, self._size)])


class ModelImager:
    """A model that lags is first fed the opening frame until that comes out, as if the world had stood still."""

    newest: Picture
    conditions: Conditions
    """Of the frame that was last taken."""

    def __init__(
        self, model: "Generator", like: Scene, seed: int, prompt: str | None = None, world: "World | None" = None
    ) -> None:
        self.size, self._stepper = model.size, model.stepper(seed=seed)
        self._projector, self._started = RunProjector(like, model.size, prompt, world), False

    def step(self, frame: Frame) -> Picture | None:
        self.conditions = self._projector.step(frame)
        for _ in range(1 if self._started else self._stepper.lag + 1):
            made = self._stepper.step(self.conditions)
        assert made is not None
        self._started, index = True, made.index - self._stepper.lag
        self.newest = Picture(max(index, 0), made.images)
        return self.newest if index >= 0 else None

    def drain(self) -> Iterator[Picture]:
        for made in self._stepper.drain():
            if made.index >= self._stepper.lag:
                yield Picture(made.index - self._stepper.lag, made.images)


class PreviewImager:
    """Its invented trees and buildings keep clear of the paths in `like`."""

    newest: Picture

    def __init__(self, like: Scene, size: tuple[int, int] = DEFAULT_SIZE) -> None:
        self.size, self._like, self._present = size, like, _Present(like)
        self._prepare()

    def step(self, frame: Frame) -> Picture:
        others = frame.boxes[~frame.boxes.is_ego]
        if new := [row for row, track in enumerate(others.track) if track not in self._tracks]:
            # The preview numbers its objects when it is made.
            self._like = replace(self._like, boxes=joined([self._like.boxes, others[np.array(new)]]))
            self._prepare()
        index = self._present.advance(frame)
        self.newest = Picture(index, self._preview.color(index))
        return self.newest

    def drain(self) -> Iterator[Picture]:
        return iter(())

    def _prepare(self) -> None:
        from bridge.projection.preview import Preview

        vars(self._present.scene).update(vars(self._like))
        self._preview = Preview(self._present.scene, self.size)
        self._tracks = set(self._preview.tracks)
