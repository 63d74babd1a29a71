"""The state of a running scenario: its entities, and the controls that move them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bridge.scene.weather import Weather
from bridge.sources.opendrive.network import RoadNetwork
from bridge.sources.openscenario.bodies import Body
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.places import Place, moved
from bridge.sources.openscenario.values import Value

if TYPE_CHECKING:
    from bridge.sources.openscenario.storyboard import Element

STEP_S = 0.05
MAX_SPEED = 1000.0
SAME_TIME_S = 1e-7


class State(NamedTuple):
    place: Place
    speed: float = 0.0
    """Negative when reversing."""
    acceleration: float = 0.0
    odometer_m: float = 0.0
    forward_m: float = 0.0
    """As the odometer, but counting down in reverse."""
    at_dead_end: bool = False


class Driver(Protocol):
    """Moves an entity in place of the storyboard."""

    def __call__(self, state: State, seconds: float) -> tuple[Place, float]:
        """The place and speed `seconds` after `state`. It is also asked about parts of a step, so it keeps no count."""
        ...


class Control:
    """An action that takes time, running on one entity. As it stands, it keeps the speed and the lane.

    `travel` and `steer` look ahead from the world's present time and change nothing, so the player can ask for the
    state at any time between two steps.
    """

    longitudinal = False
    lateral = False

    def __init__(self, world: "World", entity: "Entity") -> None:
        self.world, self.entity = world, entity
        self.started_s = world.time_s
        self.outcome: str | None = None
        """`endTransition` or `stopTransition`, once it is over."""

    @property
    def elapsed_s(self) -> float:
        return self.world.time_s - self.started_s

    def travel(self, seconds: float) -> tuple[float, float]:
        """The distance covered, and the speed then."""
        return self.entity.state.speed * seconds, self.entity.state.speed

    def steer(self, seconds: float, distance: float, speed: float) -> tuple[Place, bool]:
        """Where that travel leads; the flag is False if the road ended first."""
        return moved(self.world.network, self.entity.state.place, distance)

    def is_done(self) -> bool:
        return False

    def begin(self) -> "Control":
        """Takes over from the controls that work in the same directions."""
        for other in list(self.entity.controls):
            if (other.longitudinal and self.longitudinal) or (other.lateral and self.lateral):
                other.finish("stopTransition")
        self.entity.controls.append(self)
        return self

    def finish(self, outcome: str) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.entity.controls.remove(self)


@dataclass(eq=False)
class Entity:
    name: str
    body: Body
    state: State = field(default=State(Place(0.0, 0.0, 0.0, 0.0)))
    present: bool = False
    controls: list[Control] = field(default_factory=list)
    driver: Driver | None = None
    cruise: Control | None = None
    """Sets the speed whenever no action does."""

    def put(self, place: Place) -> None:
        self.state = self.state._replace(place=place, at_dead_end=False)

    def stop_controls(self) -> None:
        for control in list(self.controls):
            control.finish("stopTransition")


@dataclass(eq=False)
class Variable:
    type: str
    value: Value


@dataclass(eq=False)
class World:
    network: RoadNetwork
    entities: dict[str, Entity]
    step_s: float
    time_s: float = 0.0
    variables: dict[str, Variable] = field(default_factory=dict)
    elements: dict[tuple[str, str], list["Element"]] = field(default_factory=dict)
    """The storyboard's, by kind and name."""
    weather: list[tuple[float, Weather]] = field(default_factory=lambda: [(0.0, Weather())])
    notes: dict[str, None] = field(default_factory=dict)
    repairs: dict[str, None] = field(default_factory=dict)

    def entity(self, node: ScenarioNode, attribute: str = "entityRef") -> Entity:
        return node.lookup(attribute, self.entities, "entity")

    def state_of(self, entity: Entity, node: ScenarioNode) -> State:
        """For an element that cannot do without the entity."""
        if not entity.present:
            raise node.error(f"<{node.tag}> refers to {entity.name!r}, which has no position at {self.time_s:g} s")
        return entity.state

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def repair(self, sentence: str) -> None:
        self.repairs[sentence] = None

    def state_after(self, entity: Entity, seconds: float) -> State:
        """Where an entity will be within the present step."""
        state, went_on = entity.state, True
        if entity.driver is not None:
            place, speed = entity.driver(state, seconds)
            distance = (state.speed + speed) / 2 * seconds
        elif not entity.controls and not state.speed and entity.cruise is None:
            return state._replace(acceleration=0.0) if state.acceleration else state
        else:
            pace = course = entity.cruise or Control(self, entity)
            for control in entity.controls:
                pace, course = control if control.longitudinal else pace, control if control.lateral else course
            distance, speed = pace.travel(seconds)
            place, went_on = course.steer(seconds, distance, speed)
            if not went_on:
                distance, speed = 0.0, 0.0
        acceleration = (speed - state.speed) / seconds
        return State(
            place, speed, acceleration, state.odometer_m + abs(distance), state.forward_m + distance, not went_on
        )
