"""Says where conditions are far from what a model was trained on. NumPy only."""

import numpy as np

from generator.conditions import Conditions
from generator.settings import ModelConfig, TrainedCamera
from generator.views import ViewAngles, wrap

# Judgements of what is "far", not measured limits.
_HEADING_DEG = 20
_FOV_DEG = 15
_PITCH_DEG = 10
_HEIGHT_M = 0.5
_ASPECT_RATIO = 1.3
_FPS_RATIO = 1.25


def coverage_warnings(config: ModelConfig, conditions: Conditions) -> list[str]:
    """One line for each kind of difference. Some of the cameras of a trained rig count as that rig."""
    trained, warnings = config.trained, []
    if trained.rigs and conditions.cameras_known:
        faults = (_rig_faults(conditions, name, rig) for name, rig in trained.rigs.items())
        closest = min(faults, key=lambda kinds: sum(map(len, kinds.values())))
        warnings += [f"{config.name} was {kind}: {', '.join(views)}" for kind, views in closest.items() if views]
    if trained.fps and all(_ratio(conditions.fps, fps) > _FPS_RATIO for fps in trained.fps):
        rates = " or ".join(f"{fps:g}" for fps in trained.fps)
        warnings.append(f"{config.name} was trained at {rates} frames a second, not {conditions.fps:g}")
    height, width = conditions.layout.shape[-2:]
    if trained.sizes and (width, height) not in trained.sizes:
        sizes = " or ".join(f"{w}x{h}" for w, h in trained.sizes)
        warnings.append(f"{config.name} was trained at {sizes} pixels, not {width}x{height}")
    return warnings


def _ratio(a: float, b: float) -> float:
    return max(a / b, b / a)


def _rig_faults(conditions: Conditions, name: str, rig: tuple[TrainedCamera, ...]) -> dict[str, list[str]]:
    """For each kind of difference from one trained rig, the cameras that show it."""
    angles = ViewAngles.of(conditions)
    turns = np.degrees(np.abs(wrap(angles.heading[:, None] - np.radians([camera.yaw_deg for camera in rig]))))
    counterparts: dict[int, int] = {}
    for view, index in sorted(np.ndindex(turns.shape), key=lambda pair: turns[pair]):
        if view not in counterparts and index not in counterparts.values():
            counterparts[view] = index

    faults: dict[str, list[str]] = {}
    for view, heading in enumerate(np.degrees(angles.heading)):
        label = f"camera {view + 1}"
        if view not in counterparts:
            kind = f"trained with {len(rig)} cameras on the closest rig ({name}), not {len(turns)}"
            faults.setdefault(kind, []).append(f"{label} (heading {round(heading)} degrees) has no counterpart")
            continue
        known = rig[counterparts[view]]
        fov, pitch = np.degrees([angles.left[view] + angles.right[view], angles.pitch[view]])
        height, aspect = conditions.ego_from_camera[view, 2, 3], np.divide(*conditions.image_sizes[view])
        for what, value, usual, unit, far in (
            ("heading", heading, known.yaw_deg, " degrees", turns[view, counterparts[view]] > _HEADING_DEG),
            ("field of view", fov, known.fov_deg, " degrees", abs(fov - known.fov_deg) > _FOV_DEG),
            ("pitch", pitch, known.pitch_deg, " degrees", abs(pitch - known.pitch_deg) > _PITCH_DEG),
            ("height", height, known.height_m, " m", abs(height - known.height_m) > _HEIGHT_M),
            ("aspect ratio", aspect, known.aspect, "", _ratio(aspect, known.aspect) > _ASPECT_RATIO),
        ):
            if far:
                kind = f"trained with another {what} on the closest rig ({name})"
                faults.setdefault(kind, []).append(f"{label} has {round(value, 2):g}{unit} against {usual:g}")
    return faults
