"""How the control rate and the frame rate fit together."""

import math

from bridge.scene.timing import MAX_FPS, check_timing
from generator.errors import InputError


def steps_per_frame(fps: float, control_hz: float | None) -> int:
    """Refuses a control rate that is not a whole multiple of the frame rate."""
    check_timing(fps, None)
    ratio = 1.0 if control_hz is None else control_hz / fps
    if not (1 - 1e-9 < ratio <= MAX_FPS / fps and math.isclose(ratio, round(ratio))):
        cause = f"{control_hz:g} Hz is not a whole multiple of {fps:g} frames a second, up to {MAX_FPS:g} Hz"
        raise InputError(cause, place="the control rate")
    return round(ratio)
