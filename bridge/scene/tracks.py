"""Where objects are between the instants at which they were annotated."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bridge.scene.boxes import Boxes
from bridge.scene.captures import Annotations
from bridge.scene.poses import Floats, Poses, compose
from bridge.scene.timing import interpolate

_NO_ROW = -1


class Tracks:
    """An object moves evenly between two instants that both hold it. Next to only one, it waits there."""

    def __init__(self, annotations: Annotations) -> None:
        self._time_s, self._boxes = annotations.time_s, annotations.boxes
        self._numbers = {track: number for number, track in enumerate(dict.fromkeys(self._boxes.track))}
        keys = self._numbered(self._boxes) * len(self._time_s) + self._boxes.frame
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def at(self, time_s: Floats, instants: NDArray[np.intp] | None = None) -> Boxes:
        """Frame i holds the objects of `instants[i]`, by default the nearest, as they are at `time_s[i]`."""
        if instants is None:
            instants = np.searchsorted((self._time_s[:-1] + self._time_s[1:]) / 2, time_s)
        if not len(boxes := self._boxes.of_frames(instants)):
            return boxes
        pose, known = self._poses(self._numbered(boxes), time_s[boxes.frame])
        pose.position[~known], pose.rotation[~known] = boxes.pose.position[~known], boxes.pose.rotation[~known]
        return replace(boxes, pose=pose)

    def moved(self, boxes: Boxes, from_s: float, to_s: Floats) -> list[Boxes]:
        """For each of `to_s`, the boxes shifted and turned as their tracks are from `from_s` to then.

        Only the motion comes from the annotations, so boxes that were edited or added keep their place.
        """
        count, times = len(boxes), np.append(from_s, to_s)
        if not count or not len(self._boxes):
            return [boxes] * len(to_s)
        poses, known = self._poses(np.tile(self._numbered(boxes), len(times)), np.repeat(times, count))
        first = np.tile(np.arange(count), len(to_s))
        start, end, own, known = poses[first], poses[count:], boxes.pose[first], (known[first] & known[count:])[:, None]
        nowhere = np.zeros_like(own.position)
        turn = compose(Poses(nowhere, end.rotation), Poses(nowhere, start.rotation * [1, -1, -1, -1]))
        rotation = np.where(known, compose(turn, own).rotation, own.rotation)
        pose = Poses(own.position + known * (end.position - start.position), rotation)
        return [replace(boxes, pose=pose[view * count : (view + 1) * count]) for view in range(len(to_s))]

    def _numbered(self, boxes: Boxes) -> NDArray[np.int64]:
        return np.array([self._numbers.get(track, -1) for track in boxes.track.tolist()], np.int64)

    def _rows(self, numbers: NDArray[np.int64], instant: NDArray[np.intp]) -> NDArray[np.intp]:
        keys = numbers * len(self._time_s) + instant
        place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[place] == keys, self._order[place], _NO_ROW)

    def _poses(self, numbers: NDArray[np.int64], time_s: Floats) -> tuple[Poses, NDArray[np.bool_]]:
        """Row by row, and whether the track is there at all."""
        before, after, share, gap_s = between(self._time_s, time_s)
        first, second = self._rows(numbers, before), self._rows(numbers, after)
        first, second = np.where(first == _NO_ROW, second, first), np.where(second == _NO_ROW, first, second)
        return interpolate(self._boxes.pose[first], self._boxes.pose[second], share, gap_s), first != _NO_ROW


def between(known_s: Floats, time_s: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, Floats]:
    """For each time: the known instants before and after it, its share of the way, and their distance in seconds.

    Beyond the first or the last instant, both are that one.
    """
    later = np.searchsorted(known_s, time_s, side="right")
    before, after = np.maximum(later - 1, 0), np.minimum(later, len(known_s) - 1)
    gap_s = known_s[after] - known_s[before]
    return before, after, np.divide(time_s - known_s[before], gap_s, out=np.zeros(len(gap_s)), where=gap_s > 0), gap_s
