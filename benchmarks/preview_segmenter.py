"""Finds road and vehicles in pictures that look like the shaded preview. It learns from previews alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm, trange

from benchmarks.town_traffic import town_traffic
from bridge.projection.preview import Preview
from bridge.scene import Scene, load_rig
from bridge.sources.synthetic import random_scene, random_weather

ROAD, VEHICLE = 1, 2
_NOT_VEHICLES = ("pedestrian", "other")
_RIGS = ("nuscenes", "waymo", "av2")
_FIRST_SEED, _SCENES, _DRIVES, _STEPS, _BATCH = 10**6, 300, 24, 3000, 8


def true_classes(scene: Scene, preview: Preview, frame: int) -> np.ndarray:
    """[V, H, W]: `ROAD`, `VEHICLE` or 0, from the preview's masks."""
    masks, category = preview.masks(frame), dict(zip(scene.boxes.track, scene.boxes.category, strict=True))
    is_vehicle = np.array([False] + [category[track] not in _NOT_VEHICLES for track in preview.tracks])
    return np.where(is_vehicle[masks.instance], VEHICLE, ROAD * masks.road).astype(np.uint8)


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = _layer(3, 16, 2)
        self.coarse = nn.Sequential(
            *(_layer(16, 32, 2), _layer(32, 48, 2), _layer(48, 48, dilation=2), _layer(48, 48, dilation=4)),
            *(nn.Conv2d(48, 16, 1), nn.Upsample(scale_factor=4, mode="bilinear")),
        )
        self.head = nn.Sequential(_layer(16, 16), nn.Conv2d(16, 12, 1), nn.PixelShuffle(2))

    def forward(self, pictures: Tensor) -> Tensor:
        """[N, H, W, 3] from 0 to 255, to the scores [N, 3, H, W] of the classes."""
        fine = self.fine((pictures.permute(0, 3, 1, 2) / 255).sqrt() * 2 - 1)
        return self.head(fine + self.coarse(fine))

    @torch.no_grad()
    def classes(self, pictures: np.ndarray) -> np.ndarray:
        """[..., H, W, 3] to [..., H, W]."""
        batches = torch.from_numpy(pictures).flatten(0, -4).split(_BATCH)
        return (
            torch.cat([self(batch).max(dim=1).indices.byte() for batch in batches]).numpy().reshape(pictures.shape[:-1])
        )


def load_segmenter(file: Path, size: tuple[int, int], maps: Sequence[Path]) -> Segmenter:
    """The one in `file`, which is trained first if it is not there."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        save_file({key: x.contiguous() for key, x in _train(size, maps).state_dict().items()}, file)
    segmenter = Segmenter()
    segmenter.load_state_dict(load_file(file))
    return segmenter.eval()


def _examples(size: tuple[int, int], maps: Sequence[Path]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """From other seeds than any scene that is scored."""
    random = np.random.default_rng(_FIRST_SEED)
    for number in range(_SCENES + _DRIVES):
        seed, rig = _FIRST_SEED + number, _RIGS[number % len(_RIGS)]
        if number < _SCENES:
            scene = random_scene(seed, load_rig(rig), frames=1)
        else:
            scene = town_traffic(maps[number % len(maps)], seed, rig, seconds=20)
        frames = range(0, scene.frames, 20)
        scene = replace(scene, weather=tuple((scene.time_s[frame], random_weather(random)) for frame in frames))
        preview = Preview(scene, size)
        yield from ((preview.color(frame), true_classes(scene, preview, frame)) for frame in frames)


def _softened(random: np.random.Generator, picture: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Road and vehicles a little, and scenery much. Without this, a soft wall passes for the side of a truck."""
    picture = picture.astype(np.float32)
    if random.random() < 0.7:
        scenery = (classes == 0).astype(np.float32)[..., None]
        spread = random.uniform(1, [12, 4])
        blurred, weight = (
            cv2.GaussianBlur(x, (0, 0), spread[0], None, spread[1]) for x in (picture * scenery, scenery)
        )
        picture += scenery * random.uniform(0.6, 1) * (blurred / (weight[..., None] + 1e-6) - picture)
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.3, 1.5))
    return picture


def _train(size: tuple[int, int], maps: Sequence[Path]) -> Segmenter:
    examples = list(tqdm(_examples(size, maps), desc="previews"))
    pictures, classes = (torch.from_numpy(np.concatenate(part)) for part in zip(*examples, strict=True))
    # Most pictures have few vehicle pixels or none, so those with more are shown more often.
    odds = 0.05 + (classes == VEHICLE).sum(dim=(1, 2)).div(classes[0].numel()).sqrt()
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    segmenter = Segmenter().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(segmenter.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=_STEPS)
    for _ in trange(_STEPS, desc="segmenter"):
        rows = torch.multinomial(odds, _BATCH)
        soft = np.stack([_softened(random, pictures[row].numpy(), classes[row].numpy()) for row in rows])
        # A little noise keeps it from telling surfaces apart by their exact colour.
        noisy = torch.from_numpy(soft) + 3 * torch.randn(_BATCH, 1, 1, 3) + torch.randn(soft.shape)
        nn.functional.cross_entropy(segmenter(noisy.clamp(0, 255)), classes[rows].long()).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return segmenter
