"""One segment's tables, which both versions of the format are read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge.scene import MapElement
from bridge.scene.poses import Floats
from bridge.scene.references import Reference
from bridge.scene.tables import Columns

STAMP, CAMERA, LASER, OBJECT = "key.frame_timestamp_micros", "key.camera_name", "key.laser_name", "key.laser_object_id"
POSE = "world_from_vehicle.transform"
LENS = tuple(f"intrinsic.{name}" for name in ("f_u", "f_v", "c_u", "c_v"))
_BOX = ("center.x", "center.y", "center.z", "size.x", "size.y", "size.z", "heading")
BOX, SYNCED_BOX = (tuple(f"{prefix}.{name}" for name in _BOX) for prefix in ("box", "camera_synced_box"))

COLUMNS = {
    "vehicle_pose": (STAMP, POSE),
    "camera_calibration": (CAMERA, *LENS, "extrinsic.transform", "width", "height"),
    "camera_image": (STAMP, CAMERA, "pose.transform", "pose_timestamp"),
    "lidar_box": (STAMP, OBJECT, "type", *BOX),
    "lidar_camera_synced_box": (STAMP, OBJECT, *SYNCED_BOX),
    "stats": (STAMP, "time_of_day", "weather"),
    "lidar": (STAMP,),
}
"""What is read of each of v2's components, without the prefix that names the component."""


@dataclass(frozen=True, eq=False)
class SegmentMap:
    elements: tuple[MapElement, ...]
    offsets: Mapping[int, Floats]
    """By a frame's timestamp: what to add to its world positions to undo their drift from the map."""


@dataclass(frozen=True, eq=False)
class Segment:
    tables: Mapping[str, Columns]
    """The components of `COLUMNS` that have rows."""
    pictures: Sequence[Reference | None]
    """One for each row of `camera_image`."""
    sweeps: Sequence[Reference]
    """One for each row of `lidar`."""
    sweep_format: str
    map: SegmentMap | None
    files: tuple[Path, ...]
    repairs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
