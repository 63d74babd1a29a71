"""Parked vehicles that are part of a town and not actors. CARLA may list one vehicle as several nested meshes."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from bridge.scene import Boxes, Category, Poses
from bridge.scene.poses import transform_points
from bridge.sources.carla.actors import CarlaBox, size_fault, size_text
from bridge.sources.carla.axes import poses_from_carla
from bridge.sources.carla.blueprints import typical_size
from bridge.sources.carla.remarks import Remarks

Parked = tuple[int, Category, CarlaBox]
"""An object's id, its class, and its box in the world."""


def parked_boxes(listed: Sequence[Parked], repairs: Remarks) -> Boxes:
    """One box for each vehicle."""
    placed = [item for item in listed if math.isfinite(sum(item[2].pose))]
    if len(placed) < len(listed):
        repairs.add(f"{len(listed) - len(placed)} parked vehicles had no finite pose, and are left out")
    if not placed:
        return Boxes.empty()
    faults = [size_fault(box.size, category) for _, category, box in placed]
    size = np.array(
        [typical_size(kind) if fault else box.size for (_, kind, box), fault in zip(placed, faults, strict=True)]
    )
    boxes = Boxes(
        frame=np.zeros(len(placed), np.int64),
        track=np.array([f"parked-{number}" for number, _, _ in placed], object),
        name=np.full(len(placed), "parked", object),
        category=np.array([category for _, category, _ in placed], object),
        pose=poses_from_carla([box.pose for _, _, box in placed]),
        size=size,
        is_ego=np.zeros(len(placed), bool),
    )
    # A measured box outranks a repaired one, which may be no more than a number plate.
    rank = np.argsort(np.lexsort((-size.prod(axis=1), [fault is not None for fault in faults])))
    outer, inner = _holding(boxes, boxes.pose)
    kept = np.ones(len(boxes), bool)
    kept[inner[rank[outer] < rank[inner]]] = False
    _, first_of_id = np.unique(boxes.track[kept], return_index=True)
    rows = np.flatnonzero(kept)[np.sort(first_of_id)]
    for row in rows:
        if faults[row]:
            what = f"A parked {boxes.category[row]} had {faults[row]}"
            repairs.add(f"{what}, and was given a typical size, {size_text(size[row])}", boxes.track[row])
    if len(rows) < len(boxes):
        repairs.add(f"{len(boxes) - len(rows)} scenery boxes lay inside another parked vehicle, and are left out")
    return boxes[rows]


def without_actors(parked: Boxes, actors: Boxes, repairs: Remarks) -> Boxes:
    """Leaves out the scenery that stands where one of `actors` does, since it is the same vehicle listed again."""
    doubles = np.unique(_holding(actors, parked.pose)[1])
    for track in parked.track[doubles]:
        repairs.add("A vehicle was listed both as an actor and as scenery; only the actor is kept", track)
    return parked[np.setdiff1d(np.arange(len(parked)), doubles)]


def _holding(boxes: Boxes, centres: Poses) -> NDArray[np.intp]:
    """[2, M]: the pairs of a box and a centre that lies in it."""
    tree, reach = shapely.STRtree(np.asarray(shapely.points(centres.position))), np.linalg.norm(boxes.size, axis=1) / 2
    pairs = box, centre = tree.query(shapely.points(boxes.pose.position), "dwithin", reach)
    local = transform_points(np.linalg.inv(boxes.pose[box].matrices()).astype(float), centres.position[centre, None])
    return pairs[:, (np.abs(local[:, 0]) <= boxes.size[box] / 2).all(axis=1)]
