"""Plays a scenario into a `Scene`."""

from array import array
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bridge.scene.boxes import Boxes
from bridge.scene.lights import LIGHT_STATES, Lights
from bridge.scene.model import MAX_BOXES, MAX_FRAMES, Origin, Scene
from bridge.scene.poses import Floats, Poses, quaternion_from_euler, rotation_matrices
from bridge.scene.rig import Rig
from bridge.scene.timing import check_timing, frame_count
from bridge.sources.opendrive import RoadNetwork, vector_map
from bridge.sources.openscenario.player import EgoDriver, Player
from bridge.sources.openscenario.signals import light_state
from generator.errors import InputError

OPEN_ENDED_S = 600.0
"""Where a storyboard that has not stopped is cut, if no length is asked for."""
MAX_SECONDS = 14_400.0


def read_scenario(
    path: Path,
    *,
    rig: Rig,
    fps: float = 10.0,
    seconds: float | None = None,
    map_file: Path | None = None,
    ego: str | None = None,
    parameters: Mapping[str, str] | None = None,
    ego_driver: EgoDriver = "none",
) -> Scene:
    """The frames that begin before `seconds`, or up to the storyboard's stop if that comes first."""
    check_timing(fps, seconds)
    player = Player(path, map_file=map_file, parameters=parameters, ego=ego, ego_driver=ego_driver)
    world, hero = player.world, player.placed_ego(ego)
    entities = list(world.entities.values())
    index_of = {entity: index for index, entity in enumerate(entities)}
    rows, ego_rows = array("d"), array("d")
    light_rows, row_of_signal = array("q"), {signal.id: row for row, signal in enumerate(world.network.signals)}
    for frame in range(frame_count(seconds or OPEN_ENDED_S, fps)):
        if frame >= MAX_FRAMES or frame / fps > MAX_SECONDS or len(rows) / 8 + len(light_rows) / 3 > MAX_BOXES:
            limits = f"{MAX_FRAMES} frames, {MAX_SECONDS:g} s or {MAX_BOXES} boxes"
            raise InputError(f"the scene is over the limit of {limits}; ask for fewer seconds or a lower fps", path)
        states = player.play_to(frame / fps)
        if states is None:
            break
        for entity in entities:
            if entity in states and (entity.visible or entity is hero):
                rows.extend((frame, index_of[entity], *states[entity].place[:6]))
        for signal, text in world.signals.states.items():
            if signal in row_of_signal:
                light_rows.extend((frame, row_of_signal[signal], LIGHT_STATES.index(light_state(text))))
        if hero not in states:
            world.note(f"The ego {hero.name} was deleted; the cameras stay where it last was.")
        ego_rows.extend(states.get(hero, hero.state).place[:6])
    else:
        if seconds is None and player.play_to(OPEN_ENDED_S + world.step_s) is not None:
            world.note(
                f"The storyboard had not stopped after {OPEN_ENDED_S:g} s and was cut; --seconds sets the length."
            )

    table = np.frombuffer(rows).reshape(-1, 8)
    frames, which = table[:, :2].astype(np.int64).T
    for index in np.setdiff1d(np.arange(len(entities)), which):
        world.note(f"{entities[index].name} is in no frame: nothing gave it a position, or it is hidden.")
    names = np.array([entity.name for entity in entities], object)[which]
    boxes = Boxes(
        frame=frames,
        track=names,
        name=names,
        category=np.array([entity.body.category for entity in entities], object)[which],
        pose=_poses(table[:, 2:], np.array([entity.body.centre for entity in entities])[which]),
        size=np.array([entity.body.size for entity in entities])[which],
        is_ego=which == index_of[hero],
    )
    ego_poses = _poses(np.frombuffer(ego_rows).reshape(-1, 6), np.array([hero.body.rear_axle_x, 0.0, 0.0]))
    return Scene(
        fps=fps,
        time_s=np.arange(len(ego_poses)) / fps,
        ego=ego_poses,
        boxes=boxes,
        rig=rig,
        map=vector_map(world.network, ego_poses.position),
        weather=tuple(world.weather),
        origin=Origin(player.files, hero.name, (*world.network.repairs, *world.repairs), tuple(world.notes)),
        lights=_lights(np.frombuffer(light_rows, np.int64).reshape(-1, 3), world.network),
    )


def _lights(table: NDArray[np.int64], network: RoadNetwork) -> Lights:
    """`table` is [N, 3]: the frame, the index of the signal and the index of its state."""
    frames, which, states = table.T.copy()
    ids = np.array([signal.id for signal in network.signals], object)[which]
    feet = np.array([network.roads[signal.road].point(signal.s, signal.t) for signal in network.signals]).reshape(-1, 3)
    return Lights(frames, ids, ids, np.array(LIGHT_STATES, object)[states], feet[which])


def _poses(places: Floats, offset: Floats) -> Poses:
    """Of a point fixed in each body. `places` is [N, 6]: x, y, z, heading, pitch, roll."""
    rotation = quaternion_from_euler(*places[:, 3:].T)
    return Poses(places[:, :3] + (rotation_matrices(rotation) @ offset[..., None])[..., 0], rotation)
