"""A stored reconstruction, drawn from any camera at any of its instants."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bridge.jobs.ownership import SCENE_FOLDER
from bridge.points import shifted
from bridge.points.accumulation import Rgbd
from bridge.points.measuring import views_of
from bridge.points.splatting import View
from bridge.reconstruction import HEADER_FILE
from bridge.reconstruction.files import GAUSSIANS_FILE, Header
from bridge.reconstruction.stage import Stage
from bridge.scene import Scene
from bridge.scene.folder import read_json, read_scene
from bridge.scene.views import Views
from generator.config import validate
from generator.errors import InputError
from generator.gaussians import STATIC, Gaussians, Rendering, render
from generator.gaussians.completion import pooled
from generator.gaussians.drawing import choose_device
from generator.gaussians.target import SKY_M

_COVERED = 0.3
"""The alpha under which a pixel counts as unseen."""
_MOST_OVERSAMPLING = 8
_SAME_PLACE_M = 0.01


class Reconstruction:
    """An output folder of `reconstruct`. It is a `World`, as accumulated points are."""

    kind = "gaussians"

    def __init__(self, folder: str | Path, device: str | None = "cpu") -> None:
        self.folder = Path(folder).expanduser()
        if not (file := self.folder / HEADER_FILE).is_file():
            raise InputError(f"has no {HEADER_FILE}; `simreal reconstruct SOURCE -o DIR` makes such a folder", folder)
        self.header = validate(Header, read_json(file), file)
        self.scene: Scene = read_scene(self.folder / SCENE_FOLDER)
        self.gaussians = Gaussians.load(self.folder / GAUSSIANS_FILE).to(choose_device(device))
        if ((self.gaussians.body < STATIC) | (self.gaussians.body >= len(self.header.tracks))).any():
            raise InputError(f"names an object that {HEADER_FILE} lacks", self.folder / GAUSSIANS_FILE, "body")
        if not np.allclose(self.gaussians.origin, self.scene.ego.position[0], rtol=0, atol=_SAME_PLACE_M):
            cause = f"was fitted to another drive than that in {SCENE_FOLDER}/; reconstruct it again"
            raise InputError(cause, self.folder / GAUSSIANS_FILE)
        self._stage = Stage(np.array(self.gaussians.origin), self.header.tracks)

    def at(self, frame: int) -> Gaussians:
        """All static, where they are in that frame."""
        return self.gaussians.placed(self.poses(frame))

    def poses(self, frame: int) -> Tensor:
        """For `Gaussians.placed`."""
        self._check(frame)
        return self._stage.poses(self.scene.boxes.at(frame)).to(self.gaussians.means.device)

    def views(self, frame: int = 0, shift: float = 0.0, size: tuple[int, int] | None = None) -> list[View]:
        """The scene's cameras in a frame, `shift` metres to the left. The default size is the fitted one."""
        self._check(frame)
        scene = shifted(self.scene, shift)
        return views_of(scene, Views(scene), frame, size or self.header.size)

    def render(self, frame: int = 0, shift: float = 0.0, size: tuple[int, int] | None = None) -> list[Rgbd]:
        """What those `views` show."""
        views = self.views(frame, shift, size)
        return self.show(float(self.scene.time_s[frame]), views)

    def show(self, time_s: float, views: Sequence[View]) -> list[Rgbd]:
        """To cameras anywhere. The views' boxes say where the moving objects are, so the time is not needed."""
        shown = []
        for view in views:
            drawn = self.draw(view)
            alpha = drawn.alpha.clamp(min=_COVERED)
            color, closeness = 255 * drawn.values / alpha[..., None], drawn.closeness / alpha
            planes = color.clamp(0, 255), closeness * (closeness > 2 / SKY_M), drawn.alpha * (drawn.alpha > _COVERED)
            shown.append(Rgbd(*(plane.cpu().numpy() for plane in planes)))
        return shown

    def draw(self, view: View, values: Tensor | None = None) -> Rendering:
        """Blends `values` [N, C], one row for each of `gaussians`, or else the colours."""
        poses = self._stage.poses(view.boxes).to(self.gaussians.means.device)
        own = None if values is None else values[self.gaussians.present(poses)]
        # In fewer pixels than they were fitted to, near Gaussians would swell and cover what is beside them.
        times = min(max(round(self.header.size[0] / view.size[0]), 1), _MOST_OVERSAMPLING)
        size, intrinsics = (view.size[0] * times, view.size[1] * times), view.intrinsics * [[times], [times], [1]]
        camera = self._stage.pinhole(replace(view, size=size, intrinsics=intrinsics))
        drawn = render(self.gaussians.placed(poses), camera, own)
        layers = pooled(torch.cat([drawn.values, drawn.closeness[..., None], drawn.alpha[..., None]], dim=2), times)
        return Rendering(layers[..., :-2], layers[..., -2], layers[..., -1])

    def _check(self, frame: int) -> None:
        if not 0 <= frame < self.scene.frames:
            raise InputError(f"has the frames 0 to {self.scene.frames - 1}, not {frame}", self.folder)
