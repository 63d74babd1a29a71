"""`simreal eval consistency`: whether neighbouring views agree where they overlap."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from bridge.evaluation.recordings import Recording, open_recording
from bridge.evaluation.results import Result, evaluation, warn
from bridge.jobs.counts import check_counts
from bridge.scene import Rig, load_rig
from bridge.scene.poses import Floats
from bridge.scene.views import Views
from generator.errors import InputError
from generator.evaluation.backbones import Pictures
from generator.evaluation.overlaps import SIZE, Agreement, Overlap

FRAMES = 10
_LEAST_TEXTURED = 200
"""Patches in a frame, below which a share of them says little."""


def evaluate_consistency(
    source: str | Path,
    out: str | Path | None = None,
    *,
    scene: str | None = None,
    rig: str | Path | Rig | None = None,
    frames: int = FRAMES,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """For each pair of overlapping cameras, the share of textured patches that the other camera shows too.

    `source` is a rendered folder or has real pictures, of which `frames` are taken at even steps. `rig` gives the
    calibration of videos that have none, by camera name. The result is also written to the JSON file `out`, if given.
    """
    check_counts(frames=(frames, 1))
    settings = {"source": source, "scene": scene, "rig": "given" if isinstance(rig, Rig) else rig, "frames": frames}
    with evaluation("consistency", settings, out, overwrite) as result:
        recording = _calibrated(open_recording(source, scene), rig, source)
        if not (whole := recording.whole_frames):
            raise InputError("has no frame with a picture from every camera", source)
        # The middle of each stretch, since the first frames of a rendered video may be real ones.
        count = min(frames, len(whole))
        chosen = [whole[int((step + 0.5) * len(whole) / count)] for step in range(count)]
        comparison, views = RigComparison(recording.scene.rig), Views(recording.scene)
        if not comparison.pairs:
            raise InputError("no two of its cameras overlap", source)
        for frame in tqdm(chosen, unit="frame", disable=not progress):
            comparison.add(recording.read([frame], SIZE)[0], views.world_from_ego(slice(frame, frame + 1))[0])
        result |= {"frames": chosen} | comparison.summary()
        for pair in result["pairs"]:
            if pair["match"] is None:
                warn(result, "{} and {} are too plain where they overlap to be matched".format(*pair["cameras"]))
    return result


class RigComparison:
    """Gathers the agreement of a rig's cameras over frames."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._frames = rig, 0
        self._known: dict[tuple[int, int], tuple[Floats, Overlap]] = {}
        still = rig.cameras_from_world(np.eye(4))
        every = list(combinations(range(len(rig.cameras)), 2))
        shares = {(a, b): (self._overlap(a, b, still).share + self._overlap(b, a, still).share) / 2 for a, b in every}
        self.pairs = {pair: share for pair, share in shares.items() if share}
        self._apart = [pair for pair in every if pair not in self.pairs]
        self._sums = dict.fromkeys(self.pairs, Agreement())

    def add(self, views: Pictures, world_from_ego: Floats) -> None:
        """One frame [V, H, W, 3] at `SIZE`, with the ego's pose [V, 4, 4] when each camera fired."""
        cameras_from_world = self._rig.cameras_from_world(world_from_ego)
        for pair in self.pairs:
            for a, b in (pair, pair[::-1]):
                self._sums[pair] += self._overlap(a, b, cameras_from_world).agreement(views[a], views[b])
        self._frames += 1

    def summary(self) -> dict[str, Any]:
        names = [camera.name for camera in self._rig.cameras]
        pairs = [
            {"cameras": [names[a], names[b]], "overlap": self.pairs[a, b], **self._figures(sums)}
            for (a, b), sums in self._sums.items()
        ]
        apart = [[names[a], names[b]] for a, b in self._apart]
        return {"all": self._figures(sum(self._sums.values(), Agreement())), "pairs": pairs, "no_overlap": apart}

    def _figures(self, sums: Agreement) -> dict[str, float | None]:
        enough = sums.textured >= _LEAST_TEXTURED * max(self._frames, 1)
        return {
            "match": sums.matched / sums.textured if enough else None,
            "chance": sums.matched_by_chance / sums.textured if enough else None,
            "textured": sums.textured / sums.patches if sums.patches else None,
            "color_difference": sums.color_difference / sums.patches if sums.patches else None,
        }

    def _overlap(self, view: int, other: int, cameras_from_world: Floats) -> Overlap:
        """Made anew only if the two have moved against each other, as real cameras do between their instants."""
        other_from_view = cameras_from_world[other] @ np.linalg.inv(cameras_from_world[view])
        known = self._known.get((view, other))
        if known and np.allclose(known[0], other_from_view, rtol=0, atol=1e-5):
            return known[1]
        own, others = self._rig.cameras[view], self._rig.cameras[other]
        overlap = Overlap(own.intrinsics_at(*SIZE), others.intrinsics_at(*SIZE), own.ego_from_camera, other_from_view)
        self._known[view, other] = (other_from_view, overlap)
        return overlap


def _calibrated(recording: Recording, rig: str | Path | Rig | None, source: str | Path) -> Recording:
    """A rendered video was made for its scene's cameras, even if those are stand-ins."""
    if rig is None:
        if "calibration" in recording.scene.origin.absent and not recording.rendered:
            raise InputError("has no calibration, so where its cameras overlap is unknown; give it with --rig", source)
        return recording
    rig = load_rig(rig) if isinstance(rig, str | Path) else rig
    given = {camera.name.casefold(): camera for camera in rig.cameras}
    if lacking := [camera.name for camera in recording.scene.rig.cameras if camera.name.casefold() not in given]:
        raise InputError(f"has no camera named {', '.join(lacking)}", place="--rig")
    cameras = tuple(given[camera.name.casefold()] for camera in recording.scene.rig.cameras)
    return replace(recording, scene=replace(recording.scene, rig=replace(rig, cameras=cameras)))
