"""Writes nuScenes folders of a drive whose geometry is known in closed form.

The ego drives along +x at 10 m/s. A car starts 20 m ahead, moves 2 m/s sideways and turns 0.2 rad/s, until it reverses
both at the second key frame. A pedestrian stands from the second key frame on.
"""

import json
import math

from PIL import Image

START_US = 1_533_151_603_000_000
SAMPLE_S = (0.0, 0.55, 1.0)
# Each sensor's position, rotation, rate, and how long before a key frame it fires.
SENSORS = {
    "CAM_BACK": ((0.0, 0.0, 1.5), (0.5, -0.5, -0.5, 0.5), 12, 0.010),
    "CAM_FRONT": ((1.7, 0.0, 1.5), (0.5, -0.5, 0.5, -0.5), 12, 0.035),
    "LIDAR_TOP": ((0.9, 0.0, 1.8), (1.0, 0.0, 0.0, 0.0), 20, 0.0),
    "RADAR_FRONT": ((3.4, 0.0, 0.5), (1.0, 0.0, 0.0, 0.0), 13, 0.002),
}
INTRINSICS = [[1000.0, 0.0, 800.0], [0.0, 1000.0, 450.0], [0.0, 0.0, 1.0]]
GREY_PER_S = 200


def car_at(time_s):
    """Its x, y and yaw."""
    swing = time_s if time_s <= SAMPLE_S[1] else 2 * SAMPLE_S[1] - time_s
    return 120 + 12 * time_s, 200 + 2 * swing, 0.2 * swing


def _pose(x, y, z, yaw=0.0):
    return {"translation": [x, y, z], "rotation": [math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)]}


def _linked(rows):
    for i, row in enumerate(rows):
        row |= {"prev": rows[i - 1]["token"] if i else "", "next": rows[i + 1]["token"] if i + 1 < len(rows) else ""}
    return rows


def _firings(rate, lead_s):
    """Time, sample number and whether it is a key frame."""
    yield -lead_s, 0, True
    for sample in range(1, len(SAMPLE_S)):
        start, gap = SAMPLE_S[sample - 1] - lead_s, SAMPLE_S[sample] - SAMPLE_S[sample - 1]
        steps = round(gap * rate)
        yield from ((start + gap * step / steps, sample, step == steps) for step in range(1, steps + 1))


def tables(names=("scene-0003",), description="Parked truck, rough terrain"):
    categories = ("vehicle.car", "human.pedestrian.child")
    found = {
        "attribute": [{"token": "moving", "name": "vehicle.moving"}],
        "visibility": [{"token": "4", "level": "v80-100"}],
        "category": [{"token": name, "name": name} for name in categories],
        "log": [{"token": "log", "location": "boston-seaport"}],
        "map": [{"token": "map", "log_tokens": ["log"], "filename": "maps/raster.png"}],
        "sensor": [
            {"token": name, "channel": name, "modality": name.split("_")[0].lower().replace("cam", "camera")}
            for name in SENSORS
        ],
        "calibrated_sensor": [
            {"token": name, "sensor_token": name, "translation": list(position), "rotation": list(rotation)}
            | {"camera_intrinsic": INTRINSICS if "CAM" in name else []}
            for name, (position, rotation, _, _) in SENSORS.items()
        ],
    }
    found |= {name: [] for name in ("scene", "sample", "sample_data", "ego_pose", "instance", "sample_annotation")}
    for number, name in enumerate(names):
        _add_scene(found, name, description, START_US + number * 60_000_000, categories)
    return found


def _add_scene(found, name, description, start_us, categories):
    found["scene"].append({"token": name, "name": name, "description": description, "log_token": "log"})
    found["sample"] += _linked(
        [
            {"token": f"{name}/{i}", "scene_token": name, "timestamp": start_us + round(time_s * 1e6)}
            for i, time_s in enumerate(SAMPLE_S)
        ]
    )
    for channel, (_, _, rate, lead_s) in SENSORS.items():
        rows, is_camera = [], "CAM" in channel
        for time_s, sample, is_key in _firings(rate, lead_s):
            stamp = start_us + round(time_s * 1e6)
            token, kind = f"{channel}_{stamp}", "jpg" if is_camera else "pcd.bin"
            found["ego_pose"].append({"token": token, "timestamp": stamp, **_pose(100 + 10 * time_s, 200.0, 0.0)})
            rows.append(
                {"token": token, "sample_token": f"{name}/{sample}", "ego_pose_token": token, "timestamp": stamp}
                | {"calibrated_sensor_token": channel, "is_key_frame": is_key}
                | {"width": 1600 * is_camera, "height": 900 * is_camera}
                | {"filename": f"{'samples' if is_key else 'sweeps'}/{channel}/{token}.{kind}"}
            )
        found["sample_data"] += _linked(rows)
    car = {i: _pose(*car_at(time_s)[:2], 0.75, car_at(time_s)[2]) for i, time_s in enumerate(SAMPLE_S)}
    child = dict.fromkeys((1, 2), _pose(90.0, 201.0, 0.6))
    for category, poses, size in zip(categories, (car, child), ([2.0, 4.0, 1.5], [0.5, 0.4, 1.2]), strict=True):
        track = f"{name}/{category}"
        found["instance"].append({"token": track, "category_token": category})
        shared = {"instance_token": track, "size": size, "visibility_token": "4", "num_lidar_pts": 7}
        shared |= {"num_radar_pts": 0, "attribute_tokens": ["moving"] if poses is car else []}
        found["sample_annotation"] += _linked(
            [{"token": f"{track}/{i}", "sample_token": f"{name}/{i}", **pose, **shared} for i, pose in poses.items()]
        )


def write(root, found=None, version="v1.0-trainval", files=("samples", "sweeps")):
    """A picture is one grey, which tells its time. `files` are the folders whose files are there."""
    found = found or tables()
    (root / version).mkdir(parents=True, exist_ok=True)
    for name, rows in found.items():
        (root / version / f"{name}.json").write_text(json.dumps(rows, indent=0))
    for row in found["sample_data"] if files else ():
        if row["filename"].startswith(files):
            (file := root / row["filename"]).parent.mkdir(parents=True, exist_ok=True)
            if file.suffix == ".jpg":
                grey = 20 + round((row["timestamp"] - START_US) / 1e6 * GREY_PER_S)
                Image.new("L", (160, 90), min(grey, 255)).save(file)
            else:
                file.write_bytes(bytes(40))
    (root / "maps").mkdir(exist_ok=True)
    Image.new("L", (4, 4)).save(root / "maps/raster.png")
    return root


def city():
    """A map expansion: two lanes along the drive, a junction, a crossing, an island, and a lane far away."""
    layers = {"version": "1.3", "canvas_edge": [2000.0, 2000.0], "arcline_path_3": {}, "connectivity": {}}
    layers |= {name: [] for name in ("node", "line", "polygon", "road_segment", "road_block", "stop_line")}

    def add(layer, **fields):
        rows = layers.setdefault(layer, [])
        rows.append({"token": f"{layer}-{len(rows)}", **fields})
        return rows[-1]["token"]

    def nodes(points):
        return [add("node", x=x, y=y) for x, y in points]

    def corners(x0, x1, y0, y1):
        return nodes([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])

    def polygon(*bounds, holes=()):
        return add("polygon", exterior_node_tokens=corners(*bounds), holes=[{"node_tokens": hole} for hole in holes])

    for bounds in ((60, 140, 198, 202), (60, 140, 202, 206), (900, 950, 198, 202)):
        add("lane", polygon_token=polygon(*bounds), left_lane_divider_segments=[], right_lane_divider_segments=[])
    add("lane_connector", polygon_token=polygon(140, 160, 198, 202))
    add("ped_crossing", polygon_token=polygon(134, 138, 197, 207))
    add("walkway", polygon_token=polygon(60, 140, 194, 197))
    add("carpark_area", polygon_token=polygon(60, 80, 207, 210))
    add("drivable_area", polygon_tokens=[polygon(50, 1000, 197, 210, holes=[corners(145, 150, 204, 206), []])])
    add("road_divider", line_token=add("line", node_tokens=nodes([(60, 206), (140, 206)])))
    line = nodes([(60, 202), (100, 202), (120, 202), (140, 202)])
    paints = ("DOUBLE_DASHED_WHITE", "DOUBLE_DASHED_WHITE", "SINGLE_SOLID_YELLOW", "NIL")
    segments = [{"node_token": node, "segment_type": paint} for node, paint in zip(line, paints, strict=True)]
    add("lane_divider", line_token=add("line", node_tokens=line), lane_divider_segments=segments)
    return layers | {"traffic_light": []}


def write_map(root, layers=None):
    (root / "maps/expansion").mkdir(parents=True, exist_ok=True)
    (file := root / "maps/expansion/boston-seaport.json").write_text(json.dumps(layers or city()))
    return file
