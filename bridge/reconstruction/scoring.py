"""How near fitted Gaussians come to the pictures, in figures and side by side."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from bridge.reconstruction.choosing import Shot
from bridge.reconstruction.files import PictureScore, Use
from bridge.reconstruction.pictures import depth_colors, to_bytes, write_sheet
from bridge.scene import Rig
from generator.gaussians import Gaussians, Rendering, render
from generator.gaussians.target import SKY_M, Target, psnr


def compare(
    gaussians: Gaussians, targets: Mapping[Shot, Target], use: Use, rig: Rig, folder: Path, progress: bool
) -> list[PictureScore]:
    """Writes a sheet for each frame, with a row for each camera: the picture, its rendering, and the depth."""
    scores = []
    shots = tqdm(targets, f"comparing, {use.replace('_', ' ')}", unit="picture", disable=not (progress and targets))
    for frame, of_frame in groupby(shots, key=lambda shot: shot.frame):
        rows = []
        for shot in of_frame:
            target = targets[shot].to(gaussians.means.device)
            drawn = render(gaussians.placed(target.origin_from_body), target.camera)
            rows.append([target.picture.cpu().numpy(), to_bytes(drawn.values), depth_colors(drawn.closeness)])
            score = PictureScore(frame=frame, camera=rig.cameras[shot.view].name, use=use)
            score.psnr_db, score.depth_error = round(psnr(drawn.values, target.color), 2), _depth_error(drawn, target)
            scores.append(score)
        write_sheet(folder / f"{frame:06d}_{use}.jpg", rows)
    return scores


def mean_psnr(scores: list[PictureScore]) -> float:
    return round(sum(score.psnr_db or 0 for score in scores) / len(scores), 2)


def _depth_error(drawn: Rendering, target: Target) -> float | None:
    errors = (drawn.depth * target.closeness - 1)[target.closeness > 2 / SKY_M]
    return round(float(errors.abs().median()), 4) if len(errors) else None
