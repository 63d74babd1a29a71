"""Small scenes written out by hand."""

import numpy as np

from bridge.scene import Boxes, MapElement, Poses, Scene, load_rig
from bridge.scene.poses import quaternion_from_euler

CAR = (4.0, 2.0, 1.5)


def box(x, y, *, z=None, yaw=0.0, size=CAR, category="car", track="a", frame=0, is_ego=False):
    return frame, track, category, (x, y, size[2] / 2 if z is None else z), yaw, size, is_ego


def boxes_of(rows):
    if not rows:
        return Boxes.empty()
    frame, track, category, center, yaw, size, is_ego = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    track, category = np.array(track, object), np.array(category, object)
    pose = Poses(np.array(center, float), quaternion_from_euler(yaw))
    return Boxes(np.array(frame), track, track, category, pose, np.array(size, float), np.array(is_ego))


def element(kind, points, subtype="", closed=True, **more):
    points = [*points, points[0]] if closed else points
    return MapElement(kind, subtype, np.array([(*point, 0.0)[:3] for point in points], float), **more)


def rectangle(kind, x0, x1, y0, y1, subtype="", **more):
    return element(kind, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)], subtype, **more)


def straight_road():
    return (
        rectangle("lane", -200, 200, -1.75, 1.75, "driving"),
        rectangle("lane", -200, 200, 1.75, 5.25, "driving"),
        rectangle("drivable_area", -200, 200, -2.25, 5.75),
        element("marking", [(-200, 1.75), (200, 1.75)], "solid", closed=False),
    )


def scene_of(rows=(), elements=(), *, frames=1, fps=10.0, speed=0.0, rig="front", **more):
    """The ego drives along +x from the origin."""
    time_s = np.arange(frames) / fps
    ego = Poses(np.outer(time_s * speed, [1.0, 0, 0]), quaternion_from_euler(np.zeros(frames)))
    rig = load_rig(rig) if isinstance(rig, str) else rig
    return Scene(fps, time_s, ego, boxes_of(rows), rig, tuple(elements), **more)
