"""Real pictures with their labels, and cars taken out of them or put in. `benchmarks/adherence.py` uses these too."""

from dataclasses import dataclass

import cv2
import numpy as np

from bridge.evaluation.adherence.judge import in_shape
from bridge.evaluation.adherence.labels import LabelIndex
from bridge.evaluation.adherence.tally import Tally
from bridge.evaluation.recordings import open_recording
from bridge.labels import camera_labels
from bridge.scene import Camera
from bridge.sources.footage import read_pictures
from generator.evaluation.detections import share_inside

SOURCES = {"nuScenes Boston": "nuscenes/v1.0-mini", "nuScenes Singapore": "nuscenes_lidar", "Waymo": "waymo/v1"}
MODEL_SIZE = (448, 256)
CAR_HEIGHT_M = 1.5


@dataclass(frozen=True, eq=False)
class Shot:
    source: str
    frame: int
    view: int
    camera: Camera
    pixels: np.ndarray
    table: object
    """The labels of its whole scene, at its size."""

    @property
    def size(self):
        return self.pixels.shape[1::-1]

    def labels(self, config):
        return LabelIndex(self.table, self.size, config).at(self.frame, self.camera.name)

    def cars(self, config):
        """The rows of the cars that count."""
        labels = self.labels(config)
        return np.flatnonzero(labels.counts & (labels.category == "car"))

    def detections(self, judge):
        return judge.detect(in_shape(self.pixels[None], self.camera, judge.config.input_px))[0]

    def failures(self, judge):
        tally = Tally(judge.config, self.size)
        tally.add(self.frame, self.camera.name, self.labels(judge.config), self.detections(judge))
        return tally.result(1, judge.config.threshold).failures

    def region(self, box, margin=0.0):
        """The slices of a box that is given in shares of the picture."""
        grown = box + margin * np.tile(box[2:] - box[:2], 2) * [-1, -1, 1, 1]
        left, top, right, bottom = np.round(np.clip(grown, 0, 1) * (self.size * 2)).astype(int)
        return slice(top, bottom), slice(left, right)


def real_shots(samples, source, size=None):
    """Each real picture, at `size` or at that of the first camera."""
    recording = open_recording(samples / "data" / SOURCES[source])
    cameras = recording.scene.rig.cameras
    size = size or (cameras[0].width, cameras[0].height)
    table = camera_labels(recording.scene, size)
    return [
        Shot(source, frame, view, cameras[view], read_pictures([recording.pictures[frame, view]], size)[0], table)
        for frame, view in np.argwhere(recording.pictures.astype(bool)).tolist()
    ]


def erased(shot, box):
    """The pixels with that box filled from its surroundings, which is done at the models' size to save time."""
    mask = np.zeros(shot.pixels.shape[:2], np.uint8)
    mask[shot.region(box, 0.05)] = 255
    small, small_mask = (cv2.resize(one, MODEL_SIZE, interpolation=cv2.INTER_AREA) for one in (shot.pixels, mask))
    filled = cv2.resize(cv2.inpaint(small, small_mask, 3, cv2.INPAINT_TELEA), shot.size)
    return np.where(mask[..., None], filled, shot.pixels)


def donors(shots, config):
    """The cars that are wholly in view, as their picture, row and box, the largest first."""
    whole = config.model_copy(update={"min_visible": 0.9, "max_truncation": 0, "large_area": 1})
    cars = [(shot, car, shot.labels(whole).visible_box[car]) for shot in shots for car in shot.cars(whole)]
    return sorted(cars, key=lambda one: one[2][1] - one[2][3])


def free_place(shot, donor, box, distance_m, config):
    """The box of the donor's car on level ground, as near the middle as it is clear of every label; or None."""
    camera = shot.camera
    focal, horizon = camera.intrinsics_at(camera.width, camera.height)[1, 1:] / camera.height
    bottom, height = horizon + focal * camera.ego_from_camera[2, 3] / distance_m, focal * CAR_HEIGHT_M / distance_m
    shape = (box[2] - box[0]) / (box[3] - box[1]) * donor.camera.width / donor.camera.height
    width = height * shape * camera.height / camera.width
    lefts = sorted(np.linspace(0.05, 0.95 - width, 25), key=lambda left: abs(left + width / 2 - 0.5))
    places = np.array([[left, bottom - height, left + width, bottom] for left in lefts])
    clear = (share_inside(places, shot.labels(config).box).sum(axis=1) < 0.1) & (bottom < 0.95)
    return places[clear.argmax()] if clear.any() else None


def pasted(shot, place, donor, box):
    """The pixels with the donor's box copied to `place`, fading out over a margin."""
    pixels, target = shot.pixels.copy(), shot.region(place, 0.08)
    height, width = pixels[target].shape[:2]
    patch = cv2.resize(donor.pixels[donor.region(box, 0.08)], (width, height), interpolation=cv2.INTER_AREA)
    rows, columns = (np.clip((1 - np.abs(np.linspace(-1, 1, side))) / 0.14, 0, 1) for side in (height, width))
    weight = np.outer(rows, columns)[..., None]
    pixels[target] = weight * patch + (1 - weight) * pixels[target]
    return pixels
