"""`simreal query`: where in a reconstruction is what a text names?"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from bridge.exports.mosaic import Mosaic
from bridge.exports.pictures import write_views
from bridge.jobs.output import output_folder
from bridge.reconstruction import HEADER_FILE
from bridge.reconstruction.files import AUTOENCODER_FILE, QUERIES_FOLDER
from bridge.reconstruction.pictures import heat_colors, write_sheet
from bridge.reconstruction.world import Reconstruction
from generator.errors import InputError
from generator.gaussians.autoencoder import Autoencoder
from generator.gaussians.embedding import TextEmbedder
from generator.gaussians.language import peaks, relevance

_PLACES, _MAX_TEXT = 5, 1000


@dataclass(frozen=True)
class Place:
    world: tuple[float, ...]
    """x, y, z."""
    ego: tuple[float, ...]
    """Metres ahead of the ego, to its left, and up."""
    score: float


@dataclass(frozen=True, eq=False)
class Answer:
    heat: NDArray[np.float32]
    """[V, H, W], 0 to 1."""
    places: list[Place]
    """The best first. There is always a best, even for what is not in the scene."""


class Search:
    """Loads the text model once, for any number of queries."""

    def __init__(self, reconstruction: Reconstruction) -> None:
        config, codes = reconstruction.header.language, reconstruction.gaussians.language
        if config is None or codes is None:
            raise InputError("has no language field; reconstruct it without --no-language", reconstruction.folder)
        self._world, self._codes = reconstruction, codes
        self._autoencoder = Autoencoder.load(reconstruction.folder / AUTOENCODER_FILE)
        self._embedder = TextEmbedder(config.model)
        self._words = list(dict.fromkeys(word.lower() for word in config.background))
        self._background = self._embedder.embed(self._words)
        if self._background.shape[1] != len(self._autoencoder.mean):
            raise InputError(f"was not made with the model {config.model}", reconstruction.folder / AUTOENCODER_FILE)

    def scores(self, text: str) -> Tensor:
        """[N], 0 to 1: one for each of the reconstruction's `gaussians`."""
        if not 0 < len(text := text.strip().lower()) <= _MAX_TEXT:
            raise InputError(f"must have 1 to {_MAX_TEXT} characters", place="text")
        others = self._background[[row for row, word in enumerate(self._words) if word != text]]
        return relevance(self._codes, self._autoencoder, self._embedder.embed([text])[0], others)

    def find(self, text: str, frame: int = 0) -> Answer:
        world = self._world
        views, scores = world.views(frame), self.scores(text)
        drawn = (world.draw(view, scores[:, None]) for view in views)
        heat = np.stack([(view.values[..., 0] / view.alpha.clamp(min=0.1)).cpu().numpy() for view in drawn])
        world_from_ego, places = world.scene.world_from_ego(frame), []
        for mean, score in peaks(world.at(frame), scores[world.gaussians.present(world.poses(frame))], _PLACES):
            point = mean.cpu().numpy() + np.array(world.gaussians.origin)
            from_ego = (point - world_from_ego[:3, 3]) @ world_from_ego[:3, :3]
            places.append(Place(tuple(point.round(2).tolist()), tuple(from_ego.round(2).tolist()), round(score, 3)))
        return Answer(heat, places)


def query(
    folder: str | Path, text: str, out: str | Path | None = None, *, frame: int = 0, overwrite: bool = False
) -> dict[str, Any]:
    """Writes heat maps and returns `run.json`, which has the `places` and the `folder` that was written.

    Without `out` that is one in the reconstruction's `queries/`, and replaces an earlier answer of that name.
    """
    world = Reconstruction(folder)
    if out is None:
        name = "_".join(re.findall(r"\w+", text.lower()))[:40] or "text"
        out, overwrite = world.folder / QUERIES_FOLDER / f"{name}_{frame:06d}", True
    elif (Path(out).expanduser() / HEADER_FILE).exists():
        raise InputError("holds a reconstruction, which the answer would replace; choose another folder", out)
    answer, rig = Search(world).find(text, frame), world.scene.rig
    with output_folder(out, "query", {"source": folder, "text": text, "frame": frame}, overwrite) as output:
        write_views(output.folder / "heat", rig, frame, np.rint(answer.heat * 65535).astype(np.uint16))
        pictures = np.stack([view.color for view in world.render(frame)]).astype(np.uint8)
        mosaic = Mosaic(rig, world.header.size, f"{text!a}: yellow is this query's best, {answer.heat.max():.2f}")
        write_sheet(output.folder / "heat.jpg", [[mosaic.compose(heat_colors(pictures, answer.heat))]])
        output.record |= {"folder": str(out), "places": [asdict(place) for place in answer.places]}
    return output.record
