"""Traffic signals: their states, and the controllers that take them through phases."""

import math
from dataclasses import dataclass, field

from bridge.scene.lights import LightState
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.openscenario.document import ScenarioNode

CARLA_SIGNAL_RANGE_M = 5.0
_COLOURS: dict[str, LightState] = {"red": "red", "yellow": "yellow", "amber": "yellow", "green": "green"}
_COLOURS |= {"stop": "red", "attention": "yellow", "go": "green", "off": "off"}
_BULBS: dict[int, tuple[LightState, ...]] = {2: ("red", "green"), 3: ("red", "yellow", "green")}
_LIT, _DARK = ("on", "true", "flashing"), ("off", "false")


def light_state(text: str) -> LightState:
    """From a colour's name, or from bulbs listed top down, as in `on;off;off`."""
    words = [word.strip() for word in text.lower().split(";")]
    if len(words) not in _BULBS or not all(word in _LIT + _DARK for word in words):
        return _COLOURS.get(text.strip().lower(), "unknown")
    return next((colour for colour, word in zip(_BULBS[len(words)], words, strict=True) if word in _LIT), "off")


def read_signal_id(node: ScenarioNode, attribute: str, network: RoadNetwork) -> str:
    """scenario_runner names a light `id=N` or `pos=X,Y`."""
    name = node.text(attribute)
    if name.startswith("pos="):
        try:
            x, y = map(float, name[4:].split(","))
        except ValueError:
            raise node.error(f'{attribute}="{name}" is not of the form pos=X,Y') from None
        # It compares these with CARLA's own coordinates, whatever the file's handedness.
        near = [(math.dist(signal.position[:2], (x, -y)), signal.id) for signal in network.signals if signal.dynamic]
        if not near or not min(near)[0] <= CARLA_SIGNAL_RANGE_M:
            raise node.error(f"the map has no traffic light within {CARLA_SIGNAL_RANGE_M:g} m of {name}")
        return min(near)[1]
    if name.startswith("id="):
        raise node.error(f"{name} names an actor of one CARLA run; use pos=X,Y or the OpenDRIVE signal's id")
    if not any(signal.id == name for signal in network.signals):
        node.repair(f"the map has no signal {name!r}, so its state is in no frame")
    return name


@dataclass(frozen=True)
class Phase:
    name: str
    duration_s: float
    states: dict[str, str]


@dataclass(eq=False)
class Controller:
    phases: list[Phase]
    cycle_start_s: float = 0.0
    current: Phase | None = None

    def read_phase(self, node: ScenarioNode) -> Phase:
        return node.lookup("phase", {phase.name: phase for phase in self.phases}, "phase")

    def jump(self, phase: Phase, time_s: float) -> None:
        self.cycle_start_s = time_s - sum(earlier.duration_s for earlier in self.phases[: self.phases.index(phase)])
        self.current = None

    def phase_at(self, time_s: float) -> Phase:
        cycle_s = sum(phase.duration_s for phase in self.phases)
        left_s = (time_s - self.cycle_start_s + 1e-7) % cycle_s if cycle_s else 0.0
        for phase in self.phases:
            left_s -= phase.duration_s
            if left_s < 0:
                break
        return phase


@dataclass(eq=False)
class Signals:
    controllers: dict[str, Controller] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    """By signal id, as the file words them."""

    def run_to(self, time_s: float) -> None:
        """A state that an action sets holds until the controller's next phase."""
        for controller in self.controllers.values():
            if (phase := controller.phase_at(time_s)) is not controller.current:
                controller.current = phase
                self.states |= phase.states


def read_signals(root: ScenarioNode, network: RoadNetwork) -> Signals:
    nodes = {node.text("name"): node for node in root.children("RoadNetwork/TrafficSignals/TrafficSignalController")}
    signals = Signals()
    for name, node in nodes.items():
        phases = [_read_phase(phase, name, network) for phase in node.children("Phase")]
        if phases:
            signals.controllers[name] = Controller(phases, _delay_s(node, nodes))
    signals.run_to(0.0)
    return signals


def _read_phase(node: ScenarioNode, controller: str, network: RoadNetwork) -> Phase:
    states = {}
    if group := node.find("TrafficSignalGroupState"):
        members = network.signal_groups.get(controller, ())
        if not members:
            group.repair(f"the map has no signal controller {controller!r}, so its state is in no frame")
        states = dict.fromkeys(members, group.text("state"))
    for state in node.children("TrafficSignalState"):
        states[read_signal_id(state, "trafficSignalId", network)] = state.text("state")
    return Phase(node.text("name"), node.number("duration", least=0, most=math.inf), states)


def _delay_s(node: ScenarioNode, nodes: dict[str, ScenarioNode]) -> float:
    """Each delay counts from the start of the controller that is referred to."""
    delay_s = 0.0
    for _ in nodes:
        delay_s += node.number("delay", 0.0, least=0)
        if not node.text("reference", ""):
            return delay_s
        node = node.lookup("reference", nodes, "traffic signal controller")
    raise node.error("traffic signal controllers refer to each other in a circle")
