"""Feeds the generator's trainer with clips of recorded drives."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bridge.projection import Projector
from bridge.sources.datasets.base import listed
from bridge.training.captions import CaptionStore, Fields, write_prompts
from bridge.training.order import shuffled
from bridge.training.pictures import as_unreadable, load_pictures, picture_id
from bridge.training.real_points import check_lidar, points_and_depth
from bridge.training.recordings import Recording, Recordings, with_views
from bridge.training.recycling import recycled
from bridge.training.rigs import RigSummary
from bridge.training.survey import Survey, survey_scenes
from generator.training.data import Clip, Key, UnreadablePicture
from generator.training.datasets import RealData

log = logging.getLogger("simreal")


@dataclass(frozen=True, eq=False)
class _Places:
    """Every clip of one shape, as rows that each hold a range of first frames in one scene."""

    rows: list[tuple[Survey, range, list[list[int]]]]
    ends: NDArray[np.int64]
    """The clips up to and including each row."""


class RealClips:
    """A `ClipSource`. Every stretch of frames, with every set of neighbouring views, is as likely as any other."""

    def __init__(
        self, name: str, config: RealData, size: tuple[int, int], progress: bool = False, points: bool = False
    ) -> None:
        """`name` is the data set's in the recipe. Refuses a data set that lacks a part which it may not.

        With `points`, clips have projected points and depth, and every scene needs its LiDAR.
        """
        self._recordings, self._size = Recordings(name, config), size
        surveys = survey_scenes(self._recordings, progress)
        self._surveys = [s.model_copy(update={"watched": (), "repairs": ()}) for s in surveys if not s.blind]
        self._points = points
        if points:
            check_lidar(self._recordings, [survey.name for survey in self._surveys], progress)
        self._captions = CaptionStore(self._recordings) if config.captioner else None
        self._places: dict[tuple[int, int | None], _Places] = {}

    def rigs(self) -> list[RigSummary]:
        """Of each calibrated scene."""
        return [survey.cameras for survey in self._surveys if "calibration" not in survey.lacks]

    def check_shape(self, frames: int, views: int | None) -> None:
        """Refuses if no clip can have that shape, and names the scenes that are too short or have too few cameras."""
        self.count(frames, views)
        name = self._recordings.name
        if short := [survey.name for survey in self._surveys if not survey.starts(frames)]:
            log.warning(f"data.{name}: too short for clips of {frames} frames, and left out of those: {listed(short)}")
        if few := [survey.name for survey in self._surveys if not survey.view_groups(views)]:
            log.warning(
                f"data.{name}: too few cameras for clips of {views} views, and left out of those: {listed(few)}"
            )

    def make_captions(self, progress: bool = False) -> None:
        """Has the recipe's captioner describe whatever is not in the cache yet. It must come before `clips`."""
        if self._captions:
            self._captions.complete([survey for survey in self._surveys if survey.runs], progress)

    def count(self, frames: int, views: int | None) -> int:
        """How many different clips have that shape."""
        return int(self._places_of(frames, views).ends[-1])

    def clips(self, key: Key, frames: int, views: int | None) -> list[Clip]:
        """One clip, with its views in clockwise order."""
        places = self._places_of(frames, views)
        number = shuffled(key, int(places.ends[-1]))
        row = int(np.searchsorted(places.ends, number, side="right"))
        survey, starts, groups = places.rows[row]
        start, group = divmod(number - int(places.ends[row]) + len(starts) * len(groups), len(groups))
        recording, window = self._recordings.read(survey.name), slice(starts[start], starts[start] + frames)
        if (whole := recording.recorded(window)).shape != (frames, len(survey.order)) or not whole.all():
            cause = f"{survey.name} has lost pictures of frames {window.start} to {window.stop - 1} since the run began"
            raise UnreadablePicture(self._recordings.path, cause)
        return [self._clip(recording, window, groups[group], np.random.default_rng(key))]

    def _places_of(self, frames: int, views: int | None) -> _Places:
        if (frames, views) not in self._places:
            wide = [(survey, groups) for survey in self._surveys if (groups := survey.view_groups(views))]
            if not wide:
                most = max(len(survey.order) for survey in self._surveys)
                raise self._recordings.refusal(
                    f"clips of {views} views are asked for, but it has {most} cameras; "
                    "a batch shape without `views` takes each data set's own number"
                )
            rows = [(survey, starts, groups) for survey, groups in wide for starts in survey.starts(frames)]
            if not rows:
                longest = max((stop - start for s, _ in wide for start, stop in s.runs), default=0)
                raise self._recordings.refusal(
                    f"clips of {frames} frames are asked for, but at {self._recordings.config.fps:g} frames a second "
                    f"the most in a row with a picture from every camera is {longest}, "
                    f"in {listed([survey.name for survey, _ in wide])}"
                )
            self._places[frames, views] = _Places(rows, np.cumsum([len(s) * len(groups) for _, s, groups in rows]))
        return self._places[frames, views]

    def _clip(self, recording: Recording, window: slice, views: list[int], random: np.random.Generator) -> Clip:
        pictures = recording.captures.pictures[window, views]
        ids = tuple(tuple(picture_id(picture, self._size) for picture in frame) for frame in pictures)
        images = load_pictures(pictures.ravel().tolist(), self._size).reshape(*pictures.shape, *self._size[::-1], 3)
        seen, frames, depth = with_views(recording.scene, views), range(window.start, window.stop), None
        projector = Projector(seen, self._size)
        with as_unreadable():
            conditions = projector.window(window.start, window.stop, recycled)
            if self._points:
                conditions, depth = points_and_depth(recording.scene, seen, frames, conditions, random)
        fields: Sequence[Sequence[Fields]]
        if self._captions:
            fields = self._captions.fields(recording, frames, views)
        else:
            fields = [projector.fields(frame) for frame in frames]
        return Clip(
            replace(conditions, prompts=write_prompts(fields, self._recordings.config, random)),
            images,
            has_boxes="boxes" not in recording.lacks and not recording.has_layouts,
            has_map="map" not in recording.lacks,
            picture_ids=ids,
            depth=depth,
        )
