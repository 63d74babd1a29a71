"""Random traffic on random roads."""

from dataclasses import dataclass

import numpy as np

from bridge.scene import Boxes, Category, Poses, Rig, Scene, Weather
from bridge.scene.poses import Floats, quaternion_from_euler
from bridge.sources.synthetic.roads import Road, random_road, road_map

# How often each category drives on the road, and its usual length, width and height.
_VEHICLES: dict[Category, tuple[float, tuple[float, float, float]]] = {
    "car": (0.62, (4.7, 1.95, 1.6)),
    "truck": (0.13, (10.0, 2.5, 3.4)),
    "bus": (0.07, (12.0, 2.6, 3.3)),
    "trailer": (0.02, (9.0, 2.5, 3.5)),
    "construction": (0.02, (6.5, 2.6, 3.1)),
    "emergency": (0.02, (5.3, 2.1, 2.0)),
    "motorcycle": (0.06, (2.2, 0.85, 1.5)),
    "bicycle": (0.06, (1.8, 0.65, 1.7)),
}
_MAPLESS_SHARE = 0.02
_TIMES = {"day": 0.58, "sunset": 0.14, "night": 0.28}
_SKIES = {"clear": 0.40, "cloudy": 0.08, "overcast": 0.10, "rain": 0.20, "fog": 0.11, "snow": 0.11}


@dataclass(frozen=True)
class _Track:
    category: Category
    size: Floats
    ground: Floats
    """[T, 3]: the point under the box's centre."""
    rotation: Floats


def random_scene(seed: int, rig: Rig, frames: int = 20, fps: float = 10.0) -> Scene:
    """The same seed gives the same scene."""
    random = np.random.default_rng(seed)
    kind = str(random.choice(["motorway", "country", "street"], p=[0.4, 0.25, 0.35]))
    heading, (slope_x, slope_y) = random.uniform(-np.pi, np.pi), random.normal(0, 0.01, 2)
    roads = [random_road(random, kind, heading, (slope_x, slope_y))]
    if kind != "motorway" and random.random() < 0.45:
        roads.append(random_road(random, kind, heading + np.pi / 2 + random.uniform(-0.25, 0.25), (slope_x, slope_y)))
    time_s = np.arange(frames) / fps
    pace = random.uniform(8, 28) if kind == "motorway" else random.uniform(0, 14)
    lane = random.choice([sum(lane) / 2 for lane in roads[0].lanes_of("driving") if lane[1] <= 0])
    start = random.uniform(-45, 10)
    ego = _drive(random, roads[0], "car", np.array([4.8, 2.0, 1.6]), start, lane, pace, time_s)
    tracks = [ego]
    for track in _traffic(random, roads, start, pace, time_s):
        if not any(_touch(track, other) for other in tracks):
            tracks.append(track)
    rear_axle = Poses(ego.ground, ego.rotation).matrices() @ [-1.4, 0, 0, 1]
    poses = Poses(rear_axle[:, :3], ego.rotation)
    elements = road_map(random, roads) if random.random() > _MAPLESS_SHARE else ()
    return Scene(fps, time_s, poses, _boxes(tracks), rig, elements, ((0.0, random_weather(random)),))


def random_weather(random: np.random.Generator) -> Weather:
    """One of the shipped times of day under one of the shipped skies."""
    presets = ",".join(random.choice(list(odds), p=list(odds.values())) for odds in (_TIMES, _SKIES))
    return Weather(sun_azimuth=random.uniform(-np.pi, np.pi)).edited(presets)


def _traffic(random: np.random.Generator, roads: list[Road], ego_s: float, pace: float, time_s: Floats) -> list[_Track]:
    tracks = []
    for _ in range(random.choice([2, 6, 10, 16, 24, 32])):
        road = roads[random.integers(len(roads))]
        category, size = _vehicle(random)
        lane = random.choice([sum(lane) / 2 for lane in road.lanes_of("driving")])
        s = (ego_s if road is roads[0] else 0) + random.normal(4, random.choice([14, 36]))
        tracks.append(_drive(random, road, category, size, s, lane, max(0, pace + random.normal(0, 3)), time_s))
    road = roads[0]
    for _ in range(random.choice([0, 4, 10, 16] if road.lanes_of("sidewalk") else [0, 0, 1, 4])):
        size = np.array([random.uniform(0.3, 0.8), random.uniform(0.5, 0.75), random.uniform(1.3, 1.95)])
        course = random.uniform(-np.pi, np.pi)
        walked = random.uniform(0, 1.8) * time_s
        s = ego_s + random.normal(8, 16) + np.cos(course) * walked
        t = random.uniform(-1, 1) * road.half_width + np.sin(course) * walked
        tracks.append(_follow(road, "pedestrian", size, s, t, np.full(len(time_s), course)))
    # As in a town, where the layout also has the vehicles of other streets, hidden by buildings or not.
    for _ in range(random.choice([0, 0, 0, 10, 30])):
        category, size = _vehicle(random)
        s, t = random.uniform(-150, 150), random.choice([-1, 1]) * random.uniform(45, 150)
        tracks.append(_drive(random, road, category, size, s, t, random.uniform(0, 10), time_s))
    return tracks


def _vehicle(random: np.random.Generator) -> tuple[Category, Floats]:
    category = list(_VEHICLES)[random.choice(len(_VEHICLES), p=[share for share, _ in _VEHICLES.values()])]
    size = _VEHICLES[category][1] * random.uniform(0.86, 1.14, 3)
    size[0] *= random.uniform(0.6, 1.7) if category == "truck" else 1
    return category, size


def _drive(
    random: np.random.Generator,
    road: Road,
    category: Category,
    size: Floats,
    s: float,
    t: float,
    speed: float,
    time_s: Floats,
) -> _Track:
    """Along a lane, on the right-hand side; one in four drifts across lanes, and a few stand at any angle."""
    sideways = random.normal(0, 0.07) * speed if random.random() < 0.25 else 0.0
    forward = speed if t < 0 else -speed
    course = np.arctan2(sideways, forward) if speed else np.pi * (t > 0)
    if random.random() < 0.06:
        course, forward, sideways = random.uniform(-np.pi, np.pi), 0.0, 0.0
    t += random.normal(0, 0.9 if sideways else 0.2)
    return _follow(road, category, size, s + forward * time_s, t + sideways * time_s, np.full(len(time_s), course))


def _follow(road: Road, category: Category, size: Floats, s: Floats, t: Floats, course: Floats) -> _Track:
    yaw = road.heading + road.curvature * s + course
    pitch = -np.arctan(road.slope[0] * np.cos(yaw) + road.slope[1] * np.sin(yaw))
    roll = np.arctan(road.slope[1] * np.cos(yaw) - road.slope[0] * np.sin(yaw))
    return _Track(category, size, road.points(s, t), quaternion_from_euler(yaw, pitch, roll))


def _touch(a: _Track, b: _Track) -> bool:
    """Whether two tracks that run about parallel ever come within half a metre."""
    yaw = 2 * np.arctan2(b.rotation[:, 3], b.rotation[:, 0])
    apart = ((a.ground - b.ground)[:, :2] @ [1, 1j]) * np.exp(-1j * yaw)
    length, width, _ = (a.size + b.size) / 2 + 0.5
    return bool(((np.abs(apart.real) < length) & (np.abs(apart.imag) < width)).any())


def _boxes(tracks: list[_Track]) -> Boxes:
    frames = len(tracks[0].ground)
    frame, number = np.indices((frames, len(tracks))).reshape(2, -1)
    names = np.array(["ego"] + [f"object{rank}" for rank in range(1, len(tracks))], object)[number]
    size = np.array([track.size for track in tracks])[number]
    ground = np.stack([track.ground for track in tracks], axis=1).reshape(-1, 3)
    rotation = np.stack([track.rotation for track in tracks], axis=1).reshape(-1, 4)
    category = np.array([track.category for track in tracks], object)[number]
    return Boxes(frame, names, names, category, Poses(ground + size * [0, 0, 0.5], rotation), size, number == 0)
