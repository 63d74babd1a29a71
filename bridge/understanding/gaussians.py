"""The Gaussians that an assistant reads of one frame: a table for each view, in the ego frame."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from bridge.points import Points
from bridge.points.recordings import Recording
from bridge.reconstruction.files import AUTOENCODER_FILE
from bridge.reconstruction.world import Reconstruction
from bridge.scene import Scene
from bridge.scene.poses import Floats, transform_points
from bridge.scene.views import Views
from generator.errors import InputError
from generator.gaussians import STATIC, Gaussians, rotations
from generator.gaussians.autoencoder import Autoencoder
from generator.understanding.config import AssistantConfig, Sampling
from generator.understanding.tables import as_table, chosen_rows

PICTURE_SIZE = 224, 128
"""Of the pictures that colour the points."""
_NEAR_M, _SOLID = 0.3, 0.3

Tables = dict[str, Tensor]
"""By camera."""
Features = Callable[[Gaussians], Tensor]


def point_tables(recording: Recording, frame: int, config: AssistantConfig) -> Tables:
    """From that frame's points alone; boxes play no part. Any language features are zeros."""
    scene = recording.scene
    points = recording.measure(frame, PICTURE_SIZE).points.in_world(scene.boxes.at(frame))
    gaussians = clustered(points, _ego_from_world(scene, frame), config.sampling)
    return _by_view(
        gaussians, scene, frame, config.sampling, lambda seen: torch.zeros(len(seen), config.language_width)
    )


def fitted_tables(reconstruction: Reconstruction, frame: int, config: AssistantConfig) -> Tables:
    """Boxes have put the moving Gaussians where they are, but nothing tells which those were."""
    scene, gaussians = reconstruction.scene, reconstruction.at(frame)
    world, ego_from_world = (
        gaussians.means.numpy() + np.array(gaussians.origin),
        _ego_from_world(scene, frame),
    )
    if config.gaussians == "points":
        color, spacing = (
            (255 * gaussians.colors).round().clamp(0, 255).byte(),
            2 * gaussians.scales.median(dim=1).values,
        )
        solid = Points.standing(world, color.numpy(), spacing.numpy())[gaussians.opacities.numpy() >= _SOLID]
        gaussians = clustered(solid, ego_from_world, config.sampling)
    else:
        means, turn = (torch.from_numpy(x).float() for x in (transform_points(ego_from_world, world), ego_from_world))
        turns = rotations.product(rotations.quaternions(turn[None, :3, :3]), gaussians.rotations)
        gaussians = replace(gaussians, means=means, rotations=turns)
    return _by_view(gaussians, scene, frame, config.sampling, _decoder(reconstruction, config.language_width))


def _ego_from_world(scene: Scene, frame: int) -> Floats:
    return np.linalg.inv(scene.world_from_ego(frame)).astype(np.float64)


def _decoder(reconstruction: Reconstruction, width: int) -> Features:
    """A scene's three numbers mean nothing in another, so they are decoded by its own autoencoder."""
    if not width:
        return lambda seen: torch.empty(len(seen), 0)
    if reconstruction.gaussians.language is None:
        cause = "has no language field, which the assistant reads; reconstruct it without --no-language"
        raise InputError(cause, reconstruction.folder)
    autoencoder = Autoencoder.load(file := reconstruction.folder / AUTOENCODER_FILE)
    if len(autoencoder.mean) != width:
        raise InputError(f"has features of {len(autoencoder.mean)} numbers, but language_width is {width}", file)
    return lambda seen: autoencoder.decode(cast(Tensor, seen.language))


def clustered(points: Points, ego_from_world: Floats, sampling: Sampling) -> Gaussians:
    """One for each cube with points in it: their mean, spread and colour, as opaque as they cover it."""
    cell_m, position = sampling.cell_m, transform_points(ego_from_world, points.position)
    near = (np.abs(position) <= sampling.range_m).all(axis=1) & (position[:, 2] <= sampling.height_m)
    position, spacing = position[near], points.spacing[near].clip(max=cell_m)
    # Rounding puts level ground in the middle of its cubes.
    cells = np.rint(position / cell_m)
    side, offset = 2 * np.ceil(sampling.range_m / cell_m) + 1, position - cells * cell_m
    _, first, cell = np.unique(cells @ [side * side, side, 1], return_index=True, return_inverse=True)
    products = (offset[:, :, None] * offset[:, None]).reshape(-1, 9)
    values = torch.from_numpy(np.column_stack([np.ones(len(cell)), offset, products, points.color[near], spacing**2]))
    sums = values.new_zeros(len(first), values.shape[1]).index_add_(0, torch.from_numpy(cell), values)
    _, mean, squares, color, area = (sums / sums[:, :1]).float().split([1, 3, 9, 3, 1], dim=1)
    variances, axes = torch.linalg.eigh(squares.view(-1, 3, 3) - mean[:, :, None] * mean[:, None])
    turns = rotations.quaternions(axes * axes.det().sign()[:, None, None])
    # A point stands for a patch as wide as the gap to the next.
    scales = (variances.clamp(min=0) + area / 36).sqrt()
    means, opacities = torch.from_numpy(cells[first] * cell_m).float() + mean, (sums[:, -1] / cell_m**2).clamp(max=1)
    return Gaussians(means, turns, scales, opacities.float(), color / 255, torch.full((len(first),), STATIC))


def _by_view(gaussians: Gaussians, scene: Scene, frame: int, sampling: Sampling, features: Features) -> Tables:
    """The sampled ones of those whose centres lie in each camera's picture."""
    tables, world_from_ego = {}, scene.world_from_ego(frame)
    for camera, camera_from_world in zip(scene.rig.cameras, Views(scene).cameras_from_world(frame), strict=True):
        picture_from_ego = torch.from_numpy(
            camera.intrinsics_at(1, 1) @ (camera_from_world @ world_from_ego)[:3]
        ).float()
        projected = gaussians.means @ picture_from_ego[:, :3].T + picture_from_ego[:, 3]
        pixels = projected[:, :2] / projected[:, 2:]
        inside = (projected[:, 2] > _NEAR_M) & ((pixels >= 0) & (pixels <= 1)).all(dim=1)
        table = as_table(seen := gaussians[inside], pixels[inside])
        rows = chosen_rows(table, sampling)
        # Rounded as they are stored for training.
        tables[camera.name] = torch.cat([table[rows], features(seen[rows])], dim=1).half().float()
    return tables
