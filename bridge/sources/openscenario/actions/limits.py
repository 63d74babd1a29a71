"""<DynamicConstraints>, and the closing of a gap under them."""

import math
from dataclasses import dataclass, replace

from bridge.sources.openscenario.bodies import Body
from bridge.sources.openscenario.document import ScenarioNode

_NAMES = ("maxAcceleration", "maxDeceleration", "maxAccelerationRate", "maxDecelerationRate", "maxSpeed")
_STIFFNESS = 0.4
"""Per second squared, for each m/s2 that is allowed. The standard leaves the manner open, and this is esmini's."""


@dataclass(frozen=True)
class Limits:
    acceleration: float = math.inf
    deceleration: float = math.inf
    rising_jerk: float = math.inf
    falling_jerk: float = math.inf
    speed: float = math.inf

    @classmethod
    def read(cls, action: ScenarioNode) -> "Limits":
        node = action.find("DynamicConstraints")
        return cls(*(node.number(name, math.inf, least=0, most=math.inf) for name in _NAMES)) if node else cls()

    def within(self, body: Body) -> "Limits":
        """Constraints cannot allow more than the vehicle can do. With none stated, none are added."""
        if self == Limits():
            return self
        return replace(
            self,
            acceleration=min(self.acceleration, body.max_acceleration),
            deceleration=min(self.deceleration, body.max_deceleration),
            speed=min(self.speed, body.max_speed),
        )

    def pull(self, error_m: float, slip: float, strength: float, before: float, step_s: float) -> float:
        """The acceleration of a critically damped spring. `slip` is the speed over that of the place aimed for."""
        # Any stiffer, and it would swing ever wider from step to step.
        stiffness = min(_STIFFNESS * strength, 0.25 / step_s**2)
        wanted = min(max(stiffness * error_m - 2 * math.sqrt(stiffness) * slip, -self.deceleration), self.acceleration)
        if wanted < 0:
            return max(wanted, before - self.falling_jerk * step_s)
        return min(wanted, before + self.rising_jerk * step_s)
