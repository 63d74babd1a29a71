"""A made-up Waymo segment in both versions, encoded by hand. The vehicle drives north, far from the origin."""

import io
import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

NAME, START_US = "123_20_000_40_000", 1_553_735_853_462_203
HOME, SPEED = np.array([31_000.125, -12_000.5, 40.0]), 10.0
YAWS = {1: 0, 2: 45, 4: 90, 3: -45, 5: -90}
LATE_S = {1: 0.0, 2: -0.01, 4: -0.03, 3: 0.01, 5: 0.03}
BOX_COLUMNS = ("center.x", "center.y", "center.z", "size.x", "size.y", "size.z", "heading")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """From pairs of a field number and a value. A list is a repeated field."""
    parts = []
    for number, values in fields:
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [varint(number << 3), varint(value)]
            elif isinstance(value, float):
                parts += [varint(number << 3 | 1), struct.pack("<d", value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


def record(payload):
    def masked(data):
        crc = google_crc32c.value(data)
        return struct.pack("<I", ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", len(payload))
    return length + masked(length) + payload + masked(payload)


def pose(position, yaw_deg):
    cos, sin = np.cos(np.radians(yaw_deg)), np.sin(np.radians(yaw_deg))
    x, y, z = position
    return np.array([cos, -sin, 0, x, sin, cos, 0, y, 0, 0, 1, z, 0, 0, 0, 1]).tolist()


def vehicle(time_s):
    return pose(HOME + np.array([0, SPEED * time_s, 0]), 90)


def point(position):
    return message(*zip((1, 2, 3), map(float, position), strict=True))


def grey(frame, camera):
    return frame % 8 * 30 + camera * 5


def jpeg(frame, camera):
    stream = io.BytesIO()
    Image.new("RGB", (48, 32), (grey(frame, camera),) * 3).save(stream, "JPEG")
    return stream.getvalue()


def matrix(values):
    return zlib.compress(message((1, values.astype("<f4").tobytes()), (2, message((1, list(values.shape))))), 1)


@dataclass
class Drive:
    """Cars start 20 m ahead and 3 m to the left, and gain 5 m a second. Cameras see them 0.25 m further on."""

    frames: int = 4
    cars: int = 1
    synced: bool = False
    features: tuple = ()
    drift: tuple = (0.0, 0.0, 0.0)
    """Per frame."""
    stats: tuple = ("Night", "rain")
    picture: object = jpeg
    lasers: object = None
    """By name: beam angles or their limits, the mount, and a function from the frame to ranges and pixel poses."""

    def stamp(self, frame):
        return START_US + 100_000 * frame

    def labels(self, frame):
        for car in range(self.cars):
            box = [20 + 0.5 * frame + car, 3.0, 0.8, 4.5, 1.9, 1.6, 0.0]
            yield f"car{car}", box, [box[0] + 0.25, *box[1:]] if self.synced else None

    def images(self, frame):
        for name, late_s in LATE_S.items():
            yield name, self.picture(frame, name), vehicle(frame / 10 + late_s), self.stamp(frame) / 1e6 + 0.05 + late_s

    def payload(self, frame):
        def box(values):
            return message(*zip((1, 2, 3, 5, 4, 6, 7), values, strict=True))

        lens = [50.0, 50.0, 24.0, 16.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        cameras = [
            message((1, name), (2, lens), (3, message((1, pose((1.5, 0, 2), yaw)))), (4, 48), (5, 32))
            for name, yaw in YAWS.items()
        ]
        mounts, lasers = [], []
        for name, (beams, mount, scan) in (self.lasers or {}).items():
            angles = [(2, beams)] if isinstance(beams, list) else zip((3, 4), beams, strict=True)
            mounts.append(message((1, name), *angles, (5, message((1, mount)))))
            ranges, poses = scan(frame)
            lasers.append(
                message((1, name), (2, message((2, matrix(ranges)), (4, [] if poses is None else matrix(poses)))))
            )
        stats = message((2, self.stats[0]), (4, self.stats[1]))
        return message(
            (1, message((1, NAME), (2, cameras), (3, mounts), (4, stats))),
            (2, self.stamp(frame)),
            (3, message((1, vehicle(frame / 10)))),
            (4, [message((1, n), (2, data), (3, message((1, at))), (5, s)) for n, data, at, s in self.images(frame)]),
            (5, lasers),
            (
                6,
                [
                    message((1, box(b)), (3, 1), (4, i), (11, "FRONT" if s else []), (12, box(s) if s else []))
                    for i, b, s in self.labels(frame)
                ],
            ),
            (10, [] if frame else list(self.features)),
            (11, point(np.multiply(self.drift, frame))),
        )

    def write_v1(self, folder, name=NAME):
        folder.mkdir(parents=True, exist_ok=True)
        with (file := folder / f"segment-{name}_with_camera_labels.tfrecord").open("wb") as stream:
            stream.writelines(record(self.payload(frame)) for frame in range(self.frames))
        return file

    def write_v2(self, folder, name=NAME, group_rows=7):
        """The last frame first: v2 promises no order."""
        rows = defaultdict(list)
        for camera, yaw in YAWS.items():
            lens = {"intrinsic.f_u": 50.0, "intrinsic.f_v": 50.0, "intrinsic.c_u": 24.0, "intrinsic.c_v": 16.0}
            mount = {"extrinsic.transform": pose((1.5, 0, 2), yaw), "width": 48, "height": 32}
            rows["camera_calibration"].append({"key.camera_name": camera} | lens | mount)
        for laser, (beams, mount, _) in (self.lasers or {}).items():
            angles = {"values": beams if isinstance(beams, list) else None, "min": beams[0], "max": beams[-1]}
            angles = {f"beam_inclination.{key}": value for key, value in angles.items()}
            rows["lidar_calibration"].append({"key.laser_name": laser, "extrinsic.transform": mount} | angles)
        for frame in reversed(range(self.frames)):
            for component, row in self._rows(frame):
                rows[component].append({"key.frame_timestamp_micros": self.stamp(frame)} | row)
        for component, listed in rows.items():
            table = pa.Table.from_pylist(listed)
            names = [name if name.startswith("key.") else f"[AComponent].{name}" for name in table.column_names]
            (folder / component).mkdir(parents=True, exist_ok=True)
            pq.write_table(table.rename_columns(names), folder / component / f"{name}.parquet", group_rows)
        return folder

    def _rows(self, frame):
        yield "vehicle_pose", {"world_from_vehicle.transform": vehicle(frame / 10)}
        yield "stats", {"time_of_day": self.stats[0], "weather": self.stats[1]}
        for name, data, at, time_s in self.images(frame):
            yield (
                "camera_image",
                {"key.camera_name": name, "image": data, "pose.transform": at, "pose_timestamp": time_s},
            )
        for track, box, synced in self.labels(frame):
            for component, prefix, values in (
                ("lidar_box", "box", box),
                ("lidar_camera_synced_box", "camera_synced_box", synced),
            ):
                if values:
                    columns = {f"{prefix}.{name}": value for name, value in zip(BOX_COLUMNS, values, strict=True)}
                    yield component, {"key.laser_object_id": track, "type": 1} | columns
        for name, (_, _, scan) in (self.lasers or {}).items():
            for component, image in zip(("lidar", "lidar_pose"), scan(frame), strict=True):
                if image is not None:
                    values, shape = image.astype(np.float32).ravel(), list(image.shape)
                    columns = {"range_image_return1.values": values, "range_image_return1.shape": shape}
                    yield component, {"key.laser_name": name} | columns
