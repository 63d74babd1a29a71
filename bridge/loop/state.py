"""The true state of the world at one step."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.scene.frames import Frame
from bridge.scene.poses import Floats
from bridge.scene.timing import TELEPORT_SPEED

STANDING_SPEED = 0.1


@dataclass(frozen=True, eq=False)
class EgoState:
    world_from_ego: Floats
    """[4, 4]."""
    speed: float
    """Forward, in m/s; negative when reversing."""
    acceleration: Floats
    """[3] in the ego frame, over the last step, without gravity."""
    angular_velocity: Floats
    """[3] in the ego frame, over the last step; z is positive in a left turn."""

    @property
    def position(self) -> Floats:
        """[3]: on the ground under the rear axle."""
        return self.world_from_ego[:3, 3]

    @property
    def heading(self) -> float:
        return math.atan2(self.world_from_ego[1, 0], self.world_from_ego[0, 0])

    def from_world(self, points: Floats) -> Floats:
        """Points [..., 3] of the world, in the ego frame."""
        return (points - self.position) @ self.world_from_ego[:3, :3]


@dataclass(frozen=True, eq=False)
class State:
    frame: Frame
    """Its time, boxes, lights and weather. Exactly one box is the ego's."""
    ego: EgoState
    velocity: Floats
    """[N, 3]: of each box's centre in the world, over the last step. It is 0 for a box that appeared or jumped."""

    @property
    def time_s(self) -> float:
        return self.frame.time_s


def first_state(frame: Frame, speed: float, velocity: Floats) -> State:
    return State(frame, EgoState(frame.world_from_ego, speed, np.zeros(3), np.zeros(3)), velocity)


def next_state(before: State, frame: Frame, speed: float) -> State:
    """For a simulator that knows poses and the ego's speed; the other rates are worked out from the step."""
    seconds, pose = frame.time_s - before.time_s, frame.world_from_ego
    turn = before.ego.world_from_ego[:3, :3].T @ pose[:3, :3]
    spin = np.arctan2(turn[[2, 0, 1], [1, 2, 0]], turn[[2, 0, 0], [2, 0, 0]]) / seconds
    mean_speed = (speed + before.ego.speed) / 2
    acceleration = np.array([(speed - before.ego.speed) / seconds, mean_speed * spin[2], -mean_speed * spin[1]])
    return State(frame, EgoState(pose, speed, acceleration, spin), velocities(frame, before.frame))


def velocities(frame: Frame, other: Frame) -> Floats:
    """[N, 3] for the boxes of `frame`, from where they are in an earlier or a later one."""
    row_of = {track: row for row, track in enumerate(other.boxes.track)}
    rows = np.array([row_of.get(track, -1) for track in frame.boxes.track], np.intp)
    velocity, known = np.zeros((len(rows), 3)), rows >= 0
    moved = frame.boxes.pose.position[known] - other.boxes.pose.position[rows[known]]
    velocity[known] = moved / (frame.time_s - other.time_s)
    velocity[np.linalg.norm(velocity, axis=1) > TELEPORT_SPEED] = 0
    return velocity
