"""The words and figures at the top and the foot of a report."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from bridge.exports.report.privacy import Privacy, file_name
from bridge.exports.report.stored import Run, Score
from bridge.scene import Scene
from bridge.scene.adherence_file import Adherence

_MOST_INPUTS = 30
_JUDGED = {"score", "threshold", "flagged", "overall", "objects"}
_STAND_INS = {"calibration": "The cameras are stand-ins", "poses": "The ego's path is a stand-in"}


def facts_of(
    run: Run, scene: Scene, score: Score | None, adherence: Adherence | None, clips: dict[str, Any]
) -> dict[str, Any]:
    privacy = Privacy(*run.inputs, *(str(value) for value in run.settings.values()), run.agent or "")
    source = file_name(str(run.settings.get("source") or run.town or run.command))
    remarks = {"Warning": [*filter(None, [run.agent_error]), *run.warnings], "Repair": run.repairs}
    remarks["Note"] = [*run.notes, *_gaps(scene, clips)]
    if adherence and adherence.every > 1:
        remarks["Note"].append(f"Adherence was judged in one frame of every {adherence.every}.")
    details = {"command": run.command, "model": run.model, "seed": run.seed, "device": run.device, "agent": run.agent}
    details |= {"ending": score.ending if score else None, "detector": adherence.detector if adherence else None}
    versions = run.versions or {"simreal": version("simreal")}
    inputs = [(file_name(name), digest.removeprefix("sha256:")[:12]) for name, digest in run.inputs.items()]
    if len(inputs) > _MOST_INPUTS:
        inputs[_MOST_INPUTS:] = [(f"and {len(inputs) - _MOST_INPUTS} more", "")]
    return {
        "title": " · ".join(filter(None, [source, str(run.settings.get("scene") or "")])),
        "command": run.command,
        "model": run.model and privacy.value(run.model),
        "modelNote": run.model_note and privacy.text(run.model_note),
        "seed": None if run.seed is None else str(run.seed),
        "agent": run.agent and file_name(run.agent),
        "prompts": run.model_dump(include={"prompts"})["prompts"],
        "remarks": [(kind, privacy.text(line)) for kind, lines in remarks.items() for line in lines],
        "details": [
            *((key, privacy.value(value)) for key, value in details.items() if value is not None),
            *([("ego", run.ego)] if run.ego else []),
            *(pair for pair in privacy.settings(run.settings) if pair[0] != "ego"),
            ("versions", ", ".join(f"{name} {number}" for name, number in versions.items())),
        ],
        "inputs": inputs,
        "score": score and score.model_dump(exclude={"events", "ending"}) | _counts(score),
        "adherence": adherence and adherence.model_dump(include=_JUDGED),
    }


def _counts(score: Score) -> dict[str, int | None]:
    lights = score.red_lights
    return {"collisions": len(score.collisions), "red_lights": None if lights is None else len(lights)}


def _gaps(scene: Scene, clips: dict[str, Any]) -> Iterator[str]:
    if (video := clips.get("video")) and video["frames"] < scene.frames:
        yield f"The video has only {video['frames']} of the scene's {scene.frames} frames; its last stays on show."
    if (recorded := clips.get("recorded")) and abs(recorded["fps"] - scene.fps) > 1e-3:
        yield f"The recorded pictures are at {recorded['fps']:g} fps, so each frame shows the nearest of them."
    for part, meaning in _STAND_INS.items():
        if part in scene.origin.absent:
            yield f"{meaning}, since the source has no {part}: overlays need not fit its real pictures."
    if scene.captures and scene.captures.has_layout.any():
        yield "The source has ready-made layout pictures, which this page does not show."
