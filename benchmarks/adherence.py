"""Calibrates `simreal eval adherence` on the real nuScenes and Waymo samples.

python -m benchmarks.adherence SAMPLES FOLDER [--detector detr] [--sweep]

Settings are chosen on each rig's first, third and fifth camera, for which --sweep varies one at a time, and reported on
the others. FOLDER keeps the detections, which are the slow part, and gets pictures of what was found.
"""

import argparse
import hashlib
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from bridge.evaluation.adherence import Judge, load_judge
from bridge.evaluation.adherence.labels import Labels
from bridge.evaluation.adherence.tally import Tally
from bridge.scene.adherence_file import Adherence
from generator.evaluation.detections import Detections, iou
from tests.bridge.evaluation.adherence.edits import (
    MODEL_SIZE,
    SOURCES,
    Shot,
    donors,
    erased,
    free_place,
    pasted,
    real_shots,
)

SIZES = {"448x256": MODEL_SIZE, "full": None}
SWEEP = {
    "input_px": (448, 672, 896, 1120),
    "drawn_score": (0.1, 0.3, 0.5, 0.7, 0.9),
    "invented_score": (0.5, 0.7, 0.8, 0.9, 0.95),
    "match_iou": (0.2, 0.3, 0.4, 0.5),
    "min_height": (0.03, 0.05, 0.07, 0.1),
    "min_visible": (0.2, 0.4, 0.6, 0.8),
    "max_truncation": (0.4, 0.6, 0.8, 1.0),
}
LABELS = ("true", "shifted", "swapped")
SHIFT = 0.1
DISTANCES_M = (10, 20)


def cached(judge: Judge, folder: Path) -> Judge:
    def one(picture: np.ndarray) -> Detections:
        key = hashlib.sha256(judge.config.detector.encode() + picture.tobytes()).hexdigest()
        if not (file := folder / f"{key}.npz").exists():
            found = judge.detect(picture[None])[0]
            np.savez(file, boxes=found.boxes, scores=found.scores, classes=found.classes.astype(str))
        with np.load(file) as stored:
            return Detections(stored["boxes"], stored["scores"], stored["classes"].astype(object))

    folder.mkdir(parents=True, exist_ok=True)
    return replace(judge, detect=lambda pictures: [one(picture) for picture in pictures])


def labels_of(shot: Shot, kind: str, judge: Judge, shots: list[Shot]) -> Labels:
    """Shifted by a tenth of the width towards the middle, or swapped for those of the rig's next camera."""
    if kind == "swapped":
        rig = [other for other in shots if (other.source, other.frame) == (shot.source, shot.frame)]
        return rig[(shot.view + 1) % len(rig)].labels(judge.config)
    labels = shot.labels(judge.config)
    step = np.where(labels.box[:, :1] + labels.box[:, 2:3] < 1, SHIFT, -SHIFT) * [1, 0, 1, 0] * (kind == "shifted")
    return replace(labels, box=labels.box + step, visible_box=labels.visible_box + step)


def judged(part: list[Shot], kind: str, judge: Judge, shots: list[Shot]) -> Adherence:
    tally = Tally(judge.config, MODEL_SIZE)
    for shot in part:
        tally.add(shot.frame, shot.camera.name, labels_of(shot, kind, judge, shots), shot.detections(judge))
    return tally.result(1, judge.config.threshold)


def row(title: str, part: list[Shot], judge: Judge, shots: list[Shot]) -> None:
    true, *spoilt = (judged(part, kind, judge, shots) for kind in LABELS)
    figures = (true.overall.recall, true.overall.precision, true.overall.ap, true.score, *(one.score for one in spoilt))
    cells = " | ".join("-" if value is None else f"{value:.2f}" for value in figures)
    print(f"| {title} | {len(part)} | {true.overall.labels} | {sum(true.left_out.values())} | {cells} |", flush=True)


def heading(title: str) -> None:
    print(f"\n| {title} | Pictures | Labels | Left out | Recall | Precision | AP | Score | Shifted | Swapped |")


def overlay(shot: Shot, judge: Judge) -> np.ndarray:
    """Labels that count are green and the others grey; what was missed is red, and what was invented yellow."""
    picture, labels = cv2.resize(shot.pixels, (672, 384)), shot.labels(judge.config)
    marks = [(box, (0, 255, 0) if ok else (170,) * 3, 1) for box, ok in zip(labels.box, labels.counts, strict=True)]
    for failure in shot.failures(judge):
        marks.append((np.divide(failure.box, shot.size * 2), (255, 255 * (failure.kind == "invented"), 0), 2))
    for box, color, thickness in marks:
        corners = np.round(box.reshape(2, 2) * picture.shape[1::-1]).astype(int).tolist()
        cv2.rectangle(picture, *corners, color, thickness)
    return picture


def save_sheet(file: Path, shots: list[Shot], judge: Judge) -> None:
    tiles = [overlay(shot, judge) for shot in shots]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % 3)
    sheet = np.vstack([np.hstack(tiles[start : start + 3]) for start in range(0, len(tiles), 3)])
    cv2.imwrite(str(file), sheet[..., ::-1])


def erase_cars(shots: list[Shot], judge: Judge) -> list[tuple[Shot, bool]]:
    """Each car that counts and was found, with whether it is reported as missed once it is gone."""
    trials = []
    for shot in shots:
        labels, missed = shot.labels(judge.config), {failure.track for failure in shot.failures(judge)}
        for car in (car for car in shot.cars(judge.config) if labels.track[car] not in missed):
            edited = replace(shot, pixels=erased(shot, labels.box[car]))
            trials.append((edited, labels.track[car] in {failure.track for failure in edited.failures(judge)}))
    return trials


def paste_cars(shots: list[Shot], judge: Judge, cars: list, distance_m: float) -> list[tuple[Shot, bool]]:
    """The cars in turn, two for each picture that has room; with whether each is reported as invented."""
    trials = []
    for shot, (donor, _, box) in zip((shot for shot in shots for _ in range(2)), cycle(cars)):
        if (place := free_place(shot, donor, box, distance_m, judge.config)) is not None:
            edited = replace(shot, pixels=pasted(shot, place, donor, box))
            found = np.array([one.box for one in edited.failures(judge) if one.kind == "invented"]).reshape(-1, 4)
            trials.append((edited, bool((iou(found / (shot.size * 2), place[None]) >= 0.3).any())))
    return trials


def report_edits(shots: list[Shot], full: list[Shot], judge: Judge, folder: Path) -> None:
    """A car that is pasted is one that the detector finds where it really is, at full size."""
    cars = [
        (shot, car, box)
        for shot, car, box in donors(full, judge.config)
        if shot.labels(judge.config).track[car] not in {failure.track for failure in shot.failures(judge)}
    ]
    edits = {"erased": erase_cars(shots, judge)}
    edits |= {f"pasted_{metres}_m": paste_cars(shots, judge, cars, metres) for metres in DISTANCES_M}
    print(f"{len(cars)} cars to paste")
    for name, trials in edits.items():
        pictures = len({(shot.source, shot.frame, shot.view) for shot, _ in trials})
        print(f"{name}: {sum(ok for _, ok in trials)} of {len(trials)} reported, in {pictures} pictures", flush=True)
        failed_first = [shot for shot, _ in sorted(trials, key=lambda trial: trial[1])]
        save_sheet(folder / f"{name}_{shots[0].size[0]}.png", failed_first[:15], judge)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--detector", default="detr")
    parser.add_argument("--sweep", action="store_true")
    options = parser.parse_args()
    judge = cached(load_judge(options.detector), options.folder / "detections")
    sized = {
        name: [shot for source in SOURCES for shot in real_shots(options.samples, source, size)]
        for name, size in SIZES.items()
    }
    for name, shots in sized.items():
        choosing, held_out = ([shot for shot in shots if shot.view % 2 == odd] for odd in (0, 1))
        heading(name)
        if options.sweep:
            for key, value in ((key, value) for key, values in SWEEP.items() for value in values):
                varied = replace(judge, config=judge.config.model_copy(update={key: value}))
                row(f"{key} {value}", choosing, varied, shots)
            save_sheet(options.folder / f"choosing_{shots[0].size[0]}.png", choosing, judge)
            continue
        parts = {source: [shot for shot in shots if shot.source == source] for source in SOURCES}
        for title, part in ({"Choosing": choosing, "Held out": held_out} | parts).items():
            row(title, part, judge, shots)
        save_sheet(options.folder / f"held_out_{shots[0].size[0]}.png", held_out, judge)
        report_edits(shots, sized["full"], judge, options.folder)


if __name__ == "__main__":
    main()
