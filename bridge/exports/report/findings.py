"""What the timeline shows: closed-loop events, and where the video departs from its labels."""

from pathlib import Path
from typing import Any

import numpy as np

from bridge.exports.report.document import packed
from bridge.exports.report.geometry import by_frame, packed_pixels
from bridge.exports.report.stored import Event, Score
from bridge.scene import Scene
from bridge.scene.adherence_file import Adherence
from generator.errors import InputError

_EVENTS = {
    "red_light": "Ran a red light",
    "off_road": "Left the road",
    "back_on_road": "Back on the road",
    "off_route": "Left the route",
    "back_on_route": "Back on the route",
    "route_completed": "Completed the route",
}


def event_findings(score: Score, scene: Scene) -> list[dict[str, Any]]:
    """Each at the first frame that shows it has happened."""
    told = [(event, _sentence(event)) for event in score.events]
    if (nearest := score.least_time_to_collision) and not score.collisions:
        sentence = f"Closest call: {nearest.seconds:.2f} s from hitting {nearest.name}"
        told.append((Event(kind="closest", time_s=nearest.time_s), sentence))
    findings = []
    for event, text in told:
        # score.json rounds its times to 0.1 ms.
        frame = min(int(np.searchsorted(scene.time_s, event.time_s - 1e-4)), scene.frames - 1)
        findings.append({"kind": event.kind, "frame": frame, "last": frame, "text": text, "track": event.track})
    return findings


def _sentence(event: Event) -> str:
    text = _EVENTS.get(event.kind, event.kind.replace("_", " "))
    if event.kind == "collision":
        text = f"Collision with {event.name} ({event.side}, {'at fault' if event.at_fault else 'not at fault'})"
    return text if event.ego_speed is None else f"{text} at {abs(event.ego_speed) * 3.6:.0f} km/h"


def failure_findings(adherence: Adherence) -> list[dict[str, Any]]:
    """One for each run of judged frames in which a camera misses the same object, or invents the same category."""
    findings: list[dict[str, Any]] = []
    latest: dict[tuple[Any, ...], dict[str, Any]] = {}
    for failure in sorted(adherence.failures, key=lambda failure: failure.frame):
        key = failure.kind, failure.camera, failure.track, failure.category
        if key not in latest or failure.frame - latest[key]["last"] > adherence.every:
            text = f"{failure.kind.capitalize()} {failure.name or failure.track or failure.category}"
            latest[key] = {"kind": failure.kind, "frame": failure.frame, "text": text}
            latest[key] |= {"track": failure.track, "camera": failure.camera}
            findings.append(latest[key])
        latest[key]["last"] = failure.frame
    return findings


def failure_boxes(adherence: Adherence, scene: Scene, size: tuple[int, int], file: Path) -> dict[str, Any]:
    """In pixels at `size`."""
    views = {camera.name: view for view, camera in enumerate(scene.rig.cameras)}
    for row, failure in enumerate(adherence.failures):
        if failure.camera not in views or not 0 <= failure.frame < scene.frames:
            cause = f"the scene has no frame {failure.frame} of camera {failure.camera!r}; judge the output again"
            raise InputError(cause, file, f"failures.{row}")
    failures = sorted(adherence.failures, key=lambda failure: failure.frame)
    stretch = np.tile(np.divide(size, adherence.size), 2)
    return {
        "start": by_frame(np.array([failure.frame for failure in failures]), scene.frames),
        "view": packed([views[failure.camera] for failure in failures], np.uint8),
        "isInvented": packed([failure.kind == "invented" for failure in failures], np.uint8),
        "box": packed_pixels(np.reshape([failure.box for failure in failures], (-1, 4)) * stretch),
    }
