"""What every data set reader offers, and the pieces that they share."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from bridge.scene import Scene, resample, trim
from bridge.scene.timing import DEFAULT_FPS
from generator.errors import InputError

_MOST_LISTED = 12


class Dataset(Protocol):
    """Recorded drives, each of which reads as a `Scene`. It can be pickled, for data loader workers."""

    @property
    def name(self) -> str:
        """The kind: `nuscenes`, `waymo`, `av2`, `opendwm` or `videos`."""
        ...

    def scenes(self, split: str | None = None) -> Sequence[str]:
        """The names of the scenes that are here, of an official split or of all. An unknown split is an InputError."""
        ...

    def seconds(self, scene: str) -> float | None:
        """The time from a scene's first frame to its last, or None if only reading it would tell."""
        ...

    def read(self, scene: str, fps: float = DEFAULT_FPS, seconds: float | None = None) -> Scene:
        """With the data set's own cameras, and its pictures and LiDAR referenced in `Scene.captures`.

        `Scene.origin.absent` names the parts that are not there. Without calibration a shipped rig stands in.
        """
        ...


def retimed(scene: Scene, fps: float | None, seconds: float | None) -> Scene:
    """A stored scene at the rate and length that were asked for, if any."""
    if fps is not None and fps != scene.fps:
        scene = resample(scene, fps).noted(f"Resampled from {scene.fps:g} to {fps:g} frames a second.")
    return scene if seconds is None else trim(scene, seconds)


def listed(names: Sequence[str]) -> str:
    """For a message of one line."""
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def unknown_scene(name: str, names: Sequence[str], path: Path) -> InputError:
    close = difflib.get_close_matches(name, names, _MOST_LISTED, 0.3) if len(names) > _MOST_LISTED else None
    hint = f"the closest of its {len(names):,} are {listed(close)}" if close else f"it has {listed(names) or 'none'}"
    return InputError(f"has no scene {name!r}; {hint}", path)


def choose_scene(dataset: Dataset, name: str | None, path: Path) -> str:
    """The scene of that name, in any letter case; without a name, the only one."""
    names = dataset.scenes()
    if name is None:
        if len(names) != 1:
            cause = f"holds {len(names):,} scenes; choose one with --scene: {listed(names)}"
            raise InputError(cause if names else "holds no scene", path)
        return names[0]
    matches = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
    if len(matches) != 1:
        raise unknown_scene(name, names, path)
    return matches[0]
