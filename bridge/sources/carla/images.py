"""Stores CARLA's own camera frames, each joined to its labels by frame number however late it comes."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bridge.scene import Rig
from bridge.sources.carla.connection import SimulatorError, simulator_calls
from bridge.sources.carla.feed import Callback
from bridge.sources.carla.hook import Hook
from bridge.sources.carla.observer import Tick
from generator.files import atomic_file

MAX_HELD_BYTES = 2 << 30
WARM_UP_TICKS = 100
LATE_S = 2.0
"""How long the end of a recording waits for images that are still to come."""
_MAX_UNWRITTEN = 32


def image_file(folder: Path, camera: str, frame: int) -> Path:
    return folder / camera / f"{frame:06d}.png"


def saved_views(folder: Path, rig: Rig, frame: int, size: tuple[int, int]) -> NDArray[np.uint8]:
    """[V, H, W, 3], RGB, and black where an image never came."""
    views = np.zeros((len(rig.cameras), size[1], size[0], 3), np.uint8)
    for view, camera in zip(views, rig.cameras, strict=True):
        if (file := image_file(folder, camera.name, frame)).is_file():
            with Image.open(file) as image:
                view[:] = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    return views


def _bytes_of(image: Any) -> int:
    return 4 * image.width * image.height


class Images:
    """A context manager that writes `<folder>/<camera>/<scene frame>.png`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._pool = folder, ThreadPoolExecutor(4)
        self._sensors: dict[str, tuple[Any, Callback]] = {}
        self._changed = threading.Condition()
        self._early: dict[int, dict[str, Any]] = {}
        """Images whose tick has not been read yet, by CARLA's frame number."""
        self._owed: dict[tuple[int, str], int] = {}
        """The scene's frame, by CARLA's frame number and camera."""
        self._decided, self._held_bytes, self._unwritten = -1, 0, 0
        self._failure: OSError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._owed, 0 if kind else LATE_S)
        for sensor, _ in self._sensors.values():
            sensor.stop()
        for _, callback in self._sensors.values():
            callback.await_release()
        self._pool.shutdown()
        if self._failure and not kind:
            raise self._failure

    def joined(self, hook: Hook, sensors: Callable[[], Mapping[str, Any]]) -> Iterator[Tick]:
        """The ticks from the first that has an image of every camera, which new subscriptions take a while to send."""
        waiting: list[Tick] = []
        source = iter(hook)
        try:
            for tick in source:
                waiting.append(tick)
                self._listen(sensors())
                if self._first_whole(waiting) is not None or len(waiting) == WARM_UP_TICKS:
                    break
        except SimulatorError:
            yield from waiting
            raise
        if start := self._first_whole(waiting):
            hook.observer.notes.add(
                f"The scene starts at the ego's tick number {start + 1}, the first with an image from every camera"
            )
        yield from waiting[start:]
        for tick in source:
            self._listen(sensors())
            yield tick

    def decide(self, source_frame: int, scene_frame: int | None) -> None:
        """Says which frame of the scene a tick became, if any. Waits while the disk is behind."""
        with self._changed:
            self._changed.wait_for(lambda: self._unwritten < _MAX_UNWRITTEN)
            if self._failure:
                raise self._failure
            self._decided = source_frame
            if scene_frame is not None:
                self._owed |= {(source_frame, name): scene_frame for name in self._sensors}
            for frame in [frame for frame in self._early if frame <= source_frame]:
                for name, image in self._early.pop(frame).items():
                    self._held_bytes -= _bytes_of(image)
                    self._arrive(name, image)

    def _first_whole(self, ticks: list[Tick]) -> int | None:
        with self._changed:
            counts = [len(self._early.get(tick.source_frame, ())) for tick in ticks]
        return counts.index(len(self._sensors)) if self._sensors and len(self._sensors) in counts else None

    def _listen(self, sensors: Mapping[str, Any]) -> None:
        for name, sensor in sensors.items():
            known = self._sensors.get(name)
            if known is None or known[0] is not sensor:
                if known:
                    known[0].stop()
                (self._folder / name).mkdir(parents=True, exist_ok=True)
                callback = Callback()
                with simulator_calls("subscribing to a camera"):
                    sensor.listen(callback.wrap(partial(self._arrive, name)))
                self._sensors[name] = sensor, callback

    def _arrive(self, name: str, image: Any) -> None:
        """Also runs on the client's threads, so it never waits: past the memory limit an image is dropped."""
        with self._changed:
            if self._held_bytes + _bytes_of(image) > MAX_HELD_BYTES:
                return
            if image.frame > self._decided:
                self._early.setdefault(image.frame, {})[name] = image
            elif (scene_frame := self._owed.pop((image.frame, name), None)) is not None:
                self._unwritten += 1
                self._pool.submit(self._write, image, image_file(self._folder, name, scene_frame))
                self._changed.notify_all()
            else:
                return
            self._held_bytes += _bytes_of(image)

    def _write(self, image: Any, file: Path) -> None:
        try:
            # The array only borrows the image's memory, and must not outlive it.
            bgra = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)
            with atomic_file(file) as staged:
                staged.write_bytes(cv2.imencode(".png", bgra[..., :3])[1].tobytes())
        except OSError as error:
            self._failure = error
        finally:
            with self._changed:
                self._unwritten -= 1
                self._held_bytes -= _bytes_of(image)
                self._changed.notify_all()
