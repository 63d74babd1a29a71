"""CARLA 0.9.16's messages: msgpack structures for calls, packed bytes for streams."""

import struct

STATE_STREAM = 1
_WORLD_STATE, _RGB_CAMERA = 17, 13
_ACTOR_STATE = struct.Struct("<IB15f54s")
BOOL, INT, FLOAT, TEXT = 1, 2, 3, 4


def token(stream, port):
    return struct.pack("<IHBB16s", stream, port, 1, 1, bytes([127, 0, 0, 1]))


def sensor_stream(actor_id):
    return STATE_STREAM + actor_id


def transform(pose):
    return [list(pose[:3]), list(pose[3:])]


def pose(transform):
    return (*transform[0], *transform[1])


def box(parts, actor_id=0):
    return [*map(list, parts), actor_id]


def actor(one, port):
    description = [1, one.type_id, [[name, TEXT, value] for name, value in one.attributes.items()]]
    stream = token(sensor_stream(one.id), port) if one.type_id.startswith("sensor.") else b""
    return [one.id, one.parent, description, box(one.box, one.id), bytes(one.tags), stream]


def definition(uid, type_id, attributes):
    kinds = {int: INT, float: FLOAT, str: TEXT}
    listed = [[name, kinds[type(value)], str(value), [str(value)], True, False] for name, value in attributes.items()]
    return [uid, type_id, type_id.replace(".", ","), listed]


def physics_control(wheels):
    """Each wheel is its greatest steering angle in degrees and its place in the world, which is sent in centimetres."""
    listed = [[3.5, 0.25, angle, 35.5, 1500, 3000, 2, 17, 1000, [100 * v for v in place]] for angle, place in wheels]
    return [[[0, 500]], 5000, 1, 0.15, 2, 0.35, True, 0.5, 10, 4, [], 1700, 0.3, [0, 0, 0], [[0, 1]], listed, False]


def _message(kind, frame, time_s, pose, payload):
    return struct.pack("<IQQd6f", 48 + len(payload), kind, frame, time_s, *pose) + payload


def _details(one):
    if one.type_id == "traffic.traffic_light":
        return struct.pack("<32s4fI?B", one.signal.encode(), 10, 3, 2, 0, 0, False, one.light_state)
    if one.type_id.startswith("vehicle."):
        # With no speed limit, the traffic manager divides by zero and sends NaN for the brake.
        return struct.pack("<3f3?ifB?IB", *(one.control or [0] * 7), 50.0, 2, False, 0, 0)
    return b""


def world_state(world, step_s, map_changed):
    parts = [struct.pack("<Qdf3iI", world.episode, world.time_s, step_s, 0, 0, 0, int(map_changed))]
    for one in world.actors.values():
        motion = (*one.rates[:3], 0, 0, 0, 0, 0, 0)
        parts.append(_ACTOR_STATE.pack(one.id, 1, *world.pose_of(one), *motion, _details(one)))
    return _message(_WORLD_STATE, world.frame, world.time_s, (0,) * 6, b"".join(parts))


def image(world, camera):
    """Of one colour that tells where it is from: red and green hold the frame number, and blue the camera's id."""
    width, height = int(camera.attributes["image_size_x"]), int(camera.attributes["image_size_y"])
    bgra = bytes([camera.id % 256, world.frame % 256, world.frame // 256 % 256, 255])
    payload = struct.pack("<IIf", width, height, float(camera.attributes["fov"])) + bgra * (width * height)
    return _message(_RGB_CAMERA, world.frame, world.time_s, world.pose_of(camera), payload)
