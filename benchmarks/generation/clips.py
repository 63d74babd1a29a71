"""The conditions that both sides are given: those of a scenario of the library."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

import bridge
from generator.conditions import Conditions
from generator.views import take_views, view_mask, view_order


def scenario_conditions(scenario: str, size: tuple[int, int], frames: int, views: int) -> Conditions:
    """The first `views` of nuScenes' rig, in the trained order."""
    clip = bridge.project(bridge.load(scenario, rig="nuscenes", seconds=frames / 10), size)
    clip = take_views(clip, view_order(clip)[:views])
    # OpenDWM combines poses in float32, which far from the origin would count as a difference.
    return replace(clip, world_from_ego=np.linalg.inv(clip.world_from_ego[0, 0]) @ clip.world_from_ego)


def write_clip(path: Path, clip: Conditions) -> Path:
    np.savez(path, view_mask=view_mask(clip), **{field.name: getattr(clip, field.name) for field in fields(clip)})
    return path
