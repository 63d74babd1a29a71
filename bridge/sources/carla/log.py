"""A recorder log becomes a `Scene`, with no simulator."""

import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from tqdm import tqdm

from bridge.scene import Origin, Rig, Scene, Weather
from bridge.scene.frames import Frame, Sampler, check_size, scene_of_frames
from bridge.scene.timing import check_timing
from bridge.sources.carla.actors import CarlaBox, Description, find_ego, road_users_text
from bridge.sources.carla.axes import CarlaPose, poses_from_carla
from bridge.sources.carla.cast import UNKNOWN_LIGHT, Cast
from bridge.sources.carla.log_format import LAST_KNOWN_PACKET, Kind, LogFile, LogFrame
from bridge.sources.carla.remarks import Remarks
from bridge.sources.carla.weather import weather_from_carla
from bridge.sources.opendrive import RoadNetwork, read_road_network, vector_map
from bridge.sources.opendrive.towns import find_town
from generator.errors import InputError

_SIGNAL_RANGE_M = 3.0
_OFF_MAP_M = 50.0


def read_log(
    path: Path,
    *,
    rig: Rig,
    fps: float = 10.0,
    seconds: float | None = None,
    map_file: Path | None = None,
    ego: str | None = None,
) -> Scene:
    """The frames from the ego's first appearance to its last, or to `seconds` after the first."""
    check_timing(fps, seconds)
    repairs, notes = Remarks(), Remarks()
    with _opened(path) as log:
        actors, count, length_s = _survey(log, path, repairs)
        hero = _choose_ego(actors, ego, path, notes)
        check_size(min(length_s, seconds or math.inf) * fps, 0, path)
        map_file = map_file or find_town(log.town, path)
        network = read_road_network(map_file)
        replay, sampler, frames, boxes = _Replay(network, hero.id, repairs, notes), Sampler(fps, seconds), [], 0
        for logged in tqdm(log.frames(), "log", count, leave=False, unit="frame", delay=2, disable=None):
            tick = replay.advance(logged)
            for frame in sampler.push(tick) if tick else ():
                frames.append(frame)
                check_size(len(frames), boxes := boxes + len(frame.boxes), path)
            if sampler.is_done or replay.ego_is_gone:
                break
    if not frames:
        raise InputError(f"the ego, id {hero.id}, has a finite pose in no frame; choose another with --ego", path)
    if not replay.has_weather:
        notes.add("The log holds no weather, so it is a clear day unless --weather is given")
    scene = scene_of_frames(frames, fps, rig)
    if not network.stretches_near(shapely.Point(scene.ego.position[0]), _OFF_MAP_M):
        notes.add(f"The ego starts far from every road of {map_file.name}; the log was recorded in {log.town}")
    origin = Origin((path, map_file), hero.name, (*network.repairs, *repairs.sentences()), notes.sentences())
    return replace(scene, map=vector_map(network, scene.ego.position), origin=origin)


@contextmanager
def _opened(path: Path) -> Iterator[LogFile]:
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from error
    except ValueError as error:
        raise InputError("is empty; CARLA writes a log out when the recorder stops", path) from error
    with data:
        yield LogFile(data, path)


def _survey(log: LogFile, path: Path, repairs: Remarks) -> tuple[list[Description], int, float]:
    """Every road user that the log ever has, the number of its frames, and the time that they span."""
    actors: dict[int, Description] = {}
    times, unknown = [], set()
    for frame in log.frames():
        times.append(frame.time_s)
        for packet in frame.packets:
            if packet.kind == Kind.ADD:
                actors |= {actor.id: actor for actor, _ in packet.added() if actor.is_road_user}
            elif packet.kind > LAST_KNOWN_PACKET:
                unknown.add(packet.kind)
    if not times:
        raise InputError("holds no whole frame", path)
    if log.bytes_cut_off:
        kept = f"its {len(times)} whole frames, to {times[-1]:.2f} s, are kept"
        repairs.add(f"The log is truncated: {kept}, and the last {log.bytes_cut_off} bytes are not")
    for kind in sorted(unknown):
        repairs.add("Packets of unknown kinds were skipped", kind)
    return list(actors.values()), len(times), times[-1] - times[0]


def _choose_ego(actors: list[Description], name: str | None, path: Path, notes: Remarks) -> Description:
    if hero := find_ego(actors, name, notes):
        return hero
    if name is not None:
        raise InputError(f"has no actor with the role name or id {name!r} (it has: {road_users_text(actors)})", path)
    if not actors:
        raise InputError("has no vehicle or walker to carry the cameras", path)
    first = min(actors, key=lambda actor: not actor.type_id.startswith("vehicle."))
    notes.add(f"The log has no hero, so the ego is {first.type_id}, id {first.id}; --ego picks another")
    return first


class _Replay:
    """The state of the world as a log's frames change it. An actor with no new position stays where it was."""

    def __init__(self, network: RoadNetwork, ego_id: int, repairs: Remarks, notes: Remarks) -> None:
        self.ego_is_gone = self.has_weather = False
        self._cast, self._ego_id, self._notes = Cast(network, repairs, notes), ego_id, notes
        self._signals = [signal for signal in network.signals if signal.dynamic]
        self._poses: dict[int, CarlaPose] = {}
        self._lights: dict[int, int] = {}
        self._weather = Weather()

    def advance(self, frame: LogFrame) -> Frame | None:
        """None while there is no ego."""
        added, deleted = [], []
        boxes: dict[int, CarlaBox] = {}
        moved: dict[int, CarlaPose] = {}
        for packet in frame.packets:
            match packet.kind:
                case Kind.ADD:
                    added += packet.added()
                case Kind.DELETE:
                    deleted += packet.deleted()
                case Kind.POSITION:
                    moved |= packet.positions()
                case Kind.BOX:
                    boxes |= packet.boxes()
                case Kind.LIGHT:
                    self._lights |= packet.light_states()
                case Kind.WEATHER if values := packet.weather():
                    self._weather, self.has_weather = weather_from_carla(values), True
        cast = self._cast
        for actor, pose in added:
            self._poses[actor.id] = pose
            if actor.has_box:
                cast.add(actor, boxes.get(actor.id))
            elif actor.is_light and all(abs(value) < 1e7 for value in pose):
                cast.add_light(actor.id, self._signal_at(pose), pose)
        self._poses |= moved
        if self._ego_id in deleted and self._ego_id in cast.bodies:
            self.ego_is_gone = True
            self._notes.add(f"The ego was destroyed {frame.time_s:.2f} s into the log, and the scene ends there")
        for actor_id in deleted:
            cast.remove(actor_id)
            self._poses.pop(actor_id, None)
        if self._ego_id not in cast.bodies:
            return None
        labels = cast.label(np.array([self._poses[actor_id] for actor_id in cast.bodies]), self._ego_id)
        lights = cast.light_states([self._lights.get(actor_id, UNKNOWN_LIGHT) for actor_id in cast.lights])
        return labels and Frame(frame.time_s, frame.number, *labels, lights, self._weather)

    def _signal_at(self, pose: CarlaPose) -> str:
        """A log does not name a light's OpenDRIVE signal, but the light stands where the signal does."""
        place = poses_from_carla(pose).position[0, :2]
        distance_m, signal = min(((math.dist(s.position[:2], place), s.id) for s in self._signals), default=(0, ""))
        return signal if distance_m < _SIGNAL_RANGE_M else ""
