"""How fast each labelled object moves."""

import numpy as np

from bridge.scene import Scene
from bridge.scene.poses import Floats
from bridge.scene.timing import TELEPORT_SPEED


def velocities(scene: Scene) -> Floats:
    """[N, 3] for the rows of `scene.boxes`, in the world: the way from the frame before to the frame after.

    Beside a track's end, a gap or a teleport, the one step on the other side counts. With none, it is NaN.
    """
    boxes, numbers = scene.boxes, dict[str, int]()
    track = np.array([numbers.setdefault(name, len(numbers)) for name in boxes.track.tolist()], np.int64)
    order = np.argsort(track, kind="stable")
    frame = boxes.frame[order]
    way, duration = np.diff(boxes.pose.position[order], axis=0), np.diff(scene.time_s[frame])
    is_step = (np.diff(track[order]) == 0) & (np.diff(frame) == 1)
    is_step &= np.linalg.norm(way, axis=1) <= TELEPORT_SPEED * duration
    steps = np.pad(np.column_stack([way, duration]) * is_step[:, None], ((1, 1), (0, 0)))
    around = np.empty((len(boxes), 4))
    around[order] = steps[:-1] + steps[1:]
    return np.divide(around[:, :3], around[:, 3:], out=np.full((len(boxes), 3), np.nan), where=around[:, 3:] > 0)
