"""The tables `instance` and `sample_annotation`."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import shapely
from numpy.typing import NDArray

from bridge.exports.clip import Clip
from bridge.exports.nuscenes.samples import Samples
from bridge.exports.nuscenes.tables import Record, links, token
from bridge.exports.nuscenes.vocabulary import VISIBILITY_EDGES, attribute_name, category_name
from bridge.labels import velocities
from bridge.scene import Scene
from bridge.scene.poses import Floats

MOVING_SPEED = 0.3
"""Metres per second."""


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
    moves = moves[samples.rows]
    lanes = [e.points for e in scene.map if (e.is_traffic_lane or e.subtype == "connector") and len(e.points) > 3]
    tree, boxes = shapely.STRtree([shapely.Polygon(points) for points in lanes]), samples.boxes
    in_lane = set(tree.query(shapely.points(boxes.pose.position), "intersects")[0].tolist())
    for row, (track, category) in enumerate(zip(boxes.track, boxes.category, strict=True)):
        yield attribute_name(category, moves[row], track not in ever_moves and row not in in_lane)
