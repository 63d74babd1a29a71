"""From the findings of each picture to the figures of a clip."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from bridge.evaluation.adherence.config import JudgeConfig
from bridge.evaluation.adherence.labels import CAUSES, Labels
from bridge.evaluation.adherence.matching import NO_LABEL, match
from bridge.scene.adherence_file import Adherence, Failure, Figures, ObjectTally, Overall
from generator.evaluation.detections import Detections, Floats, average_precision


@dataclass
class Counts:
    drawn: int = 0
    missed: int = 0
    invented: int = 0

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*((part.drawn, part.missed, part.invented) for part in parts), strict=True)))

    @property
    def labels(self) -> int:
        return self.drawn + self.missed

    @property
    def score(self) -> float | None:
        return ratio(2 * self.drawn, self.drawn + self.labels + self.invented)

    def below(self, threshold: float) -> bool:
        return self.score is not None and self.score < threshold

    def figures(self) -> dict[str, Any]:
        recall, precision = ratio(self.drawn, self.labels), ratio(self.drawn, self.drawn + self.invented)
        return vars(self) | {"labels": self.labels, "recall": recall, "precision": precision}


@dataclass
class _Group:
    counts: Counts = field(default_factory=Counts)
    scores: "array[float]" = field(default_factory=lambda: array("d"))
    hits: bytearray = field(default_factory=bytearray)

    def figures(self) -> Figures:
        ap = average_precision(self.scores, np.frombuffer(self.hits, bool), self.counts.labels)
        return Figures(**self.counts.figures(), ap=ap)


class Tally:
    """Keeps no pictures: a few numbers for each detection, and the failures."""

    def __init__(self, config: JudgeConfig, size: tuple[int, int]) -> None:
        self._config, self._size, self._pictures = config, size, 0
        self._groups = {name: _Group() for name in config.groups}
        self._frames: dict[int, Counts] = {}
        self._objects: defaultdict[tuple[str, str, str], Counts] = defaultdict(Counts)
        self._left_out: Counter[str] = Counter()
        self._failures: list[Failure] = []

    def add(self, frame: int, camera: str, labels: Labels, detections: Detections) -> None:
        config, found = self._config, match(labels, detections, self._config)
        self._pictures += 1
        self._left_out.update(labels.cause[~labels.counts])
        of_frame, place = self._frames.setdefault(frame, Counts()), {"frame": frame, "camera": camera}
        for box, score, name, row in zip(found.boxes, found.scores, found.group, found.label, strict=True):
            group = self._groups[name]
            group.scores.append(score)
            group.hits.append(bool(row != NO_LABEL))
            if row == NO_LABEL and score >= config.invented_score:
                group.counts.invented += 1
                of_frame.invented += 1
                category = config.groups[name].categories[0]
                self._fail(box, **place, kind="invented", track=None, name=None, category=category, score=score)
        drawn = set(found.label[found.scores >= config.drawn_score].tolist())
        for row in np.flatnonzero(labels.counts).tolist():
            track, name, category = key = labels.track[row], labels.name[row], labels.category[row]
            for counts in (of_frame, self._groups[labels.group[row]].counts, self._objects[key]):
                counts.drawn += row in drawn
                counts.missed += row not in drawn
            if row not in drawn:
                box = labels.visible_box[row]
                self._fail(box, **place, kind="missed", track=track, name=name, category=category, score=None)

    def result(
        self, frames: int, threshold: float | None, ious: tuple[float | None, float | None] = (None, None)
    ) -> Adherence:
        """`frames` is the clip's length, and `ious` are of road and vehicles."""
        config, total = self._config, Counts.total(self._frames.values())
        threshold = config.threshold if threshold is None else threshold
        groups = {name: group.figures() for name, group in self._groups.items()}
        aps = [figures.ap for figures in groups.values() if figures.ap is not None]
        objects = sorted(self._objects.items(), key=lambda item: (-item[1].missed, item[0]))
        return Adherence(
            detector=config.detector,
            segmenter=config.segmenter.model if config.segmenter else None,
            size=self._size,
            every=config.every,
            pictures=self._pictures,
            threshold=threshold,
            score=total.score,
            flagged=total.below(threshold),
            overall=Overall(**total.figures(), ap=fmean(aps) if aps else None, road_iou=ious[0], vehicle_iou=ious[1]),
            groups=groups,
            left_out={cause: self._left_out[cause] for cause in CAUSES},
            objects=[ObjectTally(track=t, name=n, category=c, **counts.figures()) for (t, n, c), counts in objects],
            failures=sorted(self._failures, key=lambda failure: failure.frame),
            flagged_frames=self._flagged_frames(frames, threshold),
        )

    def _fail(self, box: Floats, **fields: Any) -> None:
        self._failures.append(Failure(box=(box * (self._size * 2)).round(1).tolist(), **fields))

    def _flagged_frames(self, frames: int, threshold: float) -> list[int]:
        """A frame that was skipped is flagged with the judged frame before or after it."""
        every = self._config.every
        low = (frame for frame, counts in self._frames.items() if counts.below(threshold))
        return sorted({near for frame in low for near in range(max(frame - every + 1, 0), min(frame + every, frames))})


def ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
