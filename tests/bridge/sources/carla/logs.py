"""Writes recorder logs. Poses and boxes are given as the API has them, in metres and as pitch, yaw, roll."""

import struct


def text(value):
    return struct.pack("<H", len(value.encode())) + value.encode()


def packet(kind, body=b""):
    return struct.pack("<BI", kind, len(body)) + body


def listing(kind, records):
    return packet(kind, struct.pack("<H", len(records)) + b"".join(records))


class Writer:
    def __init__(self, real="f", town="Straight"):
        """`real` is `f` for Unreal 4 and `d` for Unreal 5."""
        self._real = real
        self.data = struct.pack("<H", 1) + text("CARLA_RECORDER") + struct.pack("<q", 1_700_000_000) + text(town)
        self.frame_ends = []

    def _pose(self, pose):
        x, y, z, pitch, yaw, roll = pose
        return struct.pack(f"<6{self._real}", 100 * x, 100 * y, 100 * z, roll, pitch, yaw)

    def add(self, *actors):
        return listing(2, [self._added(one) for one in actors])

    def _added(self, one):
        head = struct.pack("<IB", one.id, 1) + self._pose(one.pose) + struct.pack("<I", 9) + text(one.type_id)
        listed = [b"\3" + text(name) + text(value) for name, value in one.attributes.items()]
        return head + struct.pack("<H", len(listed)) + b"".join(listed)

    def boxes(self, *actors):
        layout = f"<I6{self._real}"
        return listing(13, [struct.pack(layout, a.id, *(100 * v for v in (*a.box[0], *a.box[1]))) for a in actors])

    def positions(self, poses):
        return listing(6, [struct.pack("<I", actor_id) + self._pose(pose) for actor_id, pose in poses.items()])

    def delete(self, actor_id):
        return listing(3, [struct.pack("<I", actor_id)])

    def frame(self, time_s, *packets):
        start = packet(0, struct.pack("<Qdd", len(self.frame_ends) + 1, -1.0, time_s))
        self.data += start + b"".join(packets) + packet(1)
        self.frame_ends.append(len(self.data))
        return self
