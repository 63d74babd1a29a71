"""The fields of Waymo's protocol buffers that are read, by number. Enumerations are read as integers."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A star marks a repeated field.
_FIELDS = {
    "Transform": "1 *double transform",
    "Point": "1 double x, 2 double y, 3 double z",
    "CameraCalibration": "1 int32 name, 2 *double intrinsic, 3 Transform extrinsic, 4 int32 width, 5 int32 height",
    "LaserCalibration": "1 int32 name, 2 *double beams, 3 double lowest, 4 double highest, 5 Transform extrinsic",
    "Stats": "2 string time_of_day, 4 string weather",
    "Context": "1 bytes name, 2 *CameraCalibration cameras, 3 *LaserCalibration lasers, 4 Stats stats",
    "Image": "1 int32 name, 2 bytes image, 3 Transform pose, 5 double pose_timestamp",
    "Shape": "1 *int32 dims",
    # Packed floats, which NumPy takes as they are.
    "Matrix": "1 bytes data, 2 Shape shape",
    "RangeImage": "2 bytes ranges, 4 bytes poses",
    "Laser": "1 int32 name, 2 RangeImage first_return",
    "Box": "1 double x, 2 double y, 3 double z, 5 double length, 4 double width, 6 double height, 7 double heading",
    "Label": "1 Box box, 3 int32 type, 4 string id, 12 Box camera_synced_box",
    "Lane": "2 int32 type, 8 *Point points",
    "Line": "1 int32 type, 2 *Point points",
    "Area": "1 *Point points",
    "MapFeature": "3 Lane lane, 4 Line road_line, 5 Line road_edge, 8 Area crosswalk",
    "Frame": "1 Context context, 2 int64 timestamp_micros, 3 Transform pose, 4 *Image images, 5 *Laser lasers, "
    "6 *Label laser_labels, 10 *MapFeature map_features, 11 Point map_pose_offset",
    "Scenario": "1 *double timestamps_seconds, 5 bytes scenario_id, 8 *MapFeature map_features",
}
_Field = descriptor_pb2.FieldDescriptorProto


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    """One of our own, so that Waymo's package can be loaded beside it."""
    file = descriptor_pb2.FileDescriptorProto(name="waymo.proto", syntax="proto2")
    for name, fields in _FIELDS.items():
        described = file.message_type.add(name=name)
        for number, kind, field in map(str.split, fields.split(",")):
            label = _Field.LABEL_REPEATED if kind.startswith("*") else _Field.LABEL_OPTIONAL
            added = described.field.add(name=field, number=int(number), label=label)
            if (kind := kind.lstrip("*")) in _FIELDS:
                added.type, added.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = getattr(_Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def parse(name: str, data: bytes) -> Any:
    """The message of that type. Raises protobuf's `DecodeError`."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name)).FromString(data)
