"""The tables `instance` and `sample_annotation`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.nuscenes.samples import Samples
from bridge.exports.nuscenes.tables import Record, links, token
from bridge.exports.nuscenes.vocabulary import VISIBILITY_EDGES, attribute_name, category_name
from bridge.labels import velocities
from bridge.projection.styles import STYLES
from bridge.scene import Scene
from bridge.scene.poses import Floats

MOVING_SPEED = 0.3
"""Metres per second."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """For each box of the key frames, over all cameras."""

    share: Floats
    """Of the whole object, that can be seen."""
    pixels: NDArray[np.int64]


def sightings(clip: Clip, samples: Samples) -> Sightings:
    """What a model was not told of is not in its pictures."""
    boxes, cameras = samples.boxes, {camera.name: view for view, camera in enumerate(clip.scene.rig.cameras)}
    rows = {key: row for row, key in enumerate(zip(samples.frames[boxes.frame].tolist(), boxes.track, strict=True))}
    in_view, seen, pixels = np.zeros(len(boxes)), np.zeros(len(boxes)), np.zeros(len(boxes), np.int64)
    for batch in clip.labels():
        for label in batch.filter(np.isin(batch["frame"].to_numpy(), samples.frames)).to_pylist():
            row, view = rows.get((label["frame"], label["track"])), cameras.get(label["camera"])
            if row is not None and view is not None and clip.shown[label["frame"], view]:
                in_view[row] += 1 - label["truncation"]
                seen[row] += (1 - label["truncation"]) * label["visible_fraction"]
                pixels[row] += label["visible_pixels"]
    is_drawn = np.isin(boxes.category, list(STYLES[clip.scene.rig.style].box_colors)) | (not clip.generated)
    return Sightings(is_drawn * seen / np.maximum(in_view, 1), is_drawn * pixels)


class Annotations:
    """Of the key frames, with the world moved by `offset`."""

    def __init__(self, clip: Clip, samples: Samples, offset: Floats) -> None:
        self._clip, self._samples, self._offset = clip, samples, offset
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, track in enumerate(samples.boxes.track):
            self._rows[track].append(row)

    def instances(self) -> Iterator[Record]:
        boxes = self._samples.boxes
        for track, rows in self._rows.items():
            yield {
                "token": token(self._clip.key, "instance", track),
                "category_token": token("category", category_name(boxes.category[rows[0]], boxes.name[rows[0]])),
                "nbr_annotations": len(rows),
                "first_annotation_token": self._token(rows[0]),
                "last_annotation_token": self._token(rows[-1]),
                "track": track,
                "name": boxes.name[rows[0]],
            }

    def records(self, share: Floats, points: NDArray[np.int64]) -> Iterator[Record]:
        boxes, levels = self._samples.boxes, np.digitize(share, VISIBILITY_EDGES) + 1
        chains = {track: [self._token(row) for row in rows] for track, rows in self._rows.items()}
        place = {row: place for rows in self._rows.values() for place, row in enumerate(rows)}
        for row, attribute in enumerate(_attributes(self._clip.scene, self._samples)):
            yield links(chains[boxes.track[row]], place[row]) | {
                "sample_token": self._samples.tokens[boxes.frame[row]],
                "instance_token": token(self._clip.key, "instance", boxes.track[row]),
                "visibility_token": str(levels[row]),
                "attribute_tokens": [token("attribute", attribute)] if attribute else [],
                "translation": (boxes.pose.position[row] + self._offset).tolist(),
                "size": boxes.size[row, [1, 0, 2]].tolist(),
                "rotation": boxes.pose.rotation[row].tolist(),
                "num_lidar_pts": int(points[row]),
                "num_radar_pts": 0,
            }

    def _token(self, row: int) -> str:
        return token(self._clip.key, "annotation", row)


def _attributes(scene: Scene, samples: Samples) -> Iterator[str | None]:
    """What never moves and stands in no traffic lane is parked."""
    moves = np.linalg.norm(velocities(scene), axis=1) > MOVING_SPEED
    ever_moves = set(scene.boxes.track[moves])
    moves = moves[np.isin(scene.boxes.frame, samples.frames) & ~scene.boxes.is_ego]
    lanes = [e.points for e in scene.map if (e.is_traffic_lane or e.subtype == "connector") and len(e.points) > 3]
    tree, boxes = shapely.STRtree([shapely.Polygon(points) for points in lanes]), samples.boxes
    in_lane = set(tree.query(shapely.points(boxes.pose.position), "intersects")[0].tolist())
    for row, (track, category) in enumerate(zip(boxes.track, boxes.category, strict=True)):
        yield attribute_name(category, moves[row], track not in ever_moves and row not in in_lane)
