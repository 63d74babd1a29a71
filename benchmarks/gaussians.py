"""Scores a folder that `simreal reconstruct` wrote against what it was not fitted to.

python -m benchmarks.gaussians words DIR    # heat inside and outside the labelled boxes of the first frame
python -m benchmarks.gaussians shifts DIR   # shifted views against true ones, if the source was a preview
python -m benchmarks.gaussians gsplat DIR   # the projection against gsplat's PyTorch one; needs gsplat but no GPU
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.stats import mannwhitneyu

from bridge.cli.table import print_table
from bridge.points import shifted
from bridge.projection.preview import Preview
from bridge.reconstruction.search import Search
from bridge.reconstruction.stage import Stage
from bridge.reconstruction.world import Reconstruction
from bridge.scene.poses import transform_points
from generator.gaussians.drawing import NEAR_M, in_view, project
from generator.gaussians.target import psnr

WORDS = {
    "truck": "truck",
    "person": "pedestrian",
    "car": "car",
    "bus": "bus",
    "bicycle": "bicycle",
    "traffic cone": "trafficcone",
    "barrier": "barrier",
    "excavator": "vehicle.construction",
    "pedestrian": "pedestrian",
    "lorry": "truck",
}
"""Each query, with the category or the end of the name of its boxes."""


def labelled(boxes, label):
    named = [
        category == label or name.endswith(label) for category, name in zip(boxes.category, boxes.name, strict=True)
    ]
    return boxes[np.array(named, bool) & ~boxes.is_ego]


def outline(view, label):
    """[H, W]: within a box's projection, whether or not something hides the object."""
    mask = np.zeros(view.size[::-1], np.uint8)
    for corners in labelled(view.boxes, label).corners():
        pixels = transform_points(view.camera_from_world, corners) @ view.intrinsics.T
        if (pixels[:, 2] > NEAR_M).all():
            cv2.fillConvexPoly(mask, cv2.convexHull(np.floor(pixels[:, :2] / pixels[:, 2:]).astype(np.int32)), 1)
    return mask > 0


def words(world):
    search, rows = Search(world), [["query", "boxes", "pixels", "inside", "outside", "AUC", "best place to a box, m"]]
    for text, label in WORDS.items():
        if not (inside := np.stack([outline(view, label) for view in world.views()])).any():
            continue
        answer, boxes = search.find(text), labelled(world.scene.boxes.at(0), label)
        within, without = answer.heat[inside], answer.heat[~inside]
        auc = mannwhitneyu(within, without).statistic / len(within) / len(without)
        local = transform_points(np.linalg.inv(boxes.pose.matrices()), np.array([answer.places[0].world]))[:, 0]
        gap = np.linalg.norm(np.maximum(np.abs(local) - boxes.size / 2, 0), axis=1).min()
        rows.append(
            [text, len(boxes), len(within), f"{within.mean():.3f}", f"{without.mean():.3f}", f"{auc:.2f}", f"{gap:.1f}"]
        )
    print_table(rows)


def shifts(world):
    frames = sorted({picture.frame for picture in world.header.pictures if picture.use == "held_out"}) or [0]
    rows = [["shift, m", "covered", "PSNR there", "of the unshifted picture", "median depth error"]]
    straight = Preview(world.scene, world.header.size)
    for metres in (0, 1, 2, 4):
        truth = Preview(shifted(world.scene, metres), world.header.size)
        views = [view for frame in frames for view in world.render(frame, metres)]
        color, closeness, support = (
            np.stack([getattr(v, name) for v in views]) for name in ("color", "closeness", "support")
        )
        real, unshifted = (np.concatenate([preview.color(frame) for frame in frames]) for preview in (truth, straight))
        depth, seen = np.concatenate([truth.masks(frame).depth for frame in frames]), support > 0.5
        scores = [psnr(torch.tensor(guess[seen] / 255), torch.tensor(real[seen] / 255)) for guess in (color, unshifted)]
        near = seen & (depth < 80)
        error = np.median(np.abs(1 / np.maximum(closeness[near] * depth[near], 1e-6) - 1))
        rows.append([metres, f"{seen.mean():.1%}", *(f"{score:.1f}" for score in scores), f"{error:.1%}"])
    print_table(rows)


def gsplat(world):
    from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci

    gaussians, stage = world.at(0), Stage(np.array(world.gaussians.origin), ())
    covariances, _ = _quat_scale_to_covar_preci(gaussians.rotations, gaussians.scales, compute_preci=False)
    rows = [["view", "in view", "culled here only", "centres, px", "inverse covariances, relative"]]
    for number, camera in enumerate(map(stage.pinhole, world.views())):
        pose, lens = camera.camera_from_origin[None], camera.intrinsics[None]
        theirs = _fully_fused_projection(gaussians.means, covariances, pose, lens, *camera.size, near_plane=NEAR_M)
        radii, centers, _, conics = (tensor[0] for tensor in theirs[:4])
        seen = (radii > 0).all(dim=1).nonzero()[:, 0]
        ours, culled = project(gaussians[seen], camera).T, ~torch.isin(seen, in_view(gaussians, camera))
        apart = (ours[:, :2] - centers[seen]).abs().max()
        off = ((ours[:, 2:5] - conics[seen]).norm(dim=1) / conics[seen].norm(dim=1)).max()
        rows.append([number, len(seen), int(culled.sum()), f"{apart:.1e}", f"{off:.1e}"])
    print_table(rows)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (words, shifts, gsplat)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    checks[arguments.check](Reconstruction(arguments.folder))
