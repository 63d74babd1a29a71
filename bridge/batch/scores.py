"""What `batch.json` repeats of a job's `score.json` and `adherence.json`."""

from pathlib import Path
from typing import Any

from bridge.scene.adherence_file import read_adherence


def summary(score: dict[str, Any]) -> dict[str, float | None]:
    """One number for each figure, or None where there is none."""
    lights, off_road, nearest = score["red_lights"], score["off_road"], score["least_time_to_collision"]
    return {
        "driving_score": score["driving_score"],
        "route_completion": score["route_completion"],
        "collisions": len(score["collisions"]),
        "red_lights": None if lights is None else len(lights),
        "off_road_share": off_road and off_road["share"],
        "least_time_to_collision_s": nearest and nearest["seconds"],
        "comfortable_share": score["comfort"]["comfortable_share"],
    }


def adherence_summary(folder: Path) -> dict[str, Any]:
    """Of the folder's `adherence.json`, which `simreal eval adherence` may have written since the job ran."""
    if (judged := read_adherence(folder)) is None:
        return {}
    figures = judged.model_dump(include={"score", "flagged"}) | judged.overall.model_dump(
        include={"recall", "precision"}
    )
    return {"adherence": figures}
