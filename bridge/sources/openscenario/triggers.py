"""Triggers: groups of conditions, with their edges and delays."""

from collections import deque
from collections.abc import Callable

from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.entity_conditions import read_entity_condition
from bridge.sources.openscenario.value_conditions import Test, read_value_condition
from bridge.sources.openscenario.world import SAME_TIME_S, Entity, World

# An edge needs two values, so it never fires at a condition's first check.
_EDGES: dict[str, Callable[[bool | None, bool], bool]] = {
    "none": lambda before, now: now,
    "rising": lambda before, now: before is False and now,
    "falling": lambda before, now: before is True and not now,
    "risingOrFalling": lambda before, now: before is not None and before != now,
}


class _Condition:
    def __init__(self, node: ScenarioNode, world: World, scope: tuple[str, ...]) -> None:
        self._world = world
        edge = node.choice("conditionEdge", _EDGES)
        self._edge = _EDGES["none" if node.document.is_carla else edge]
        self._delay_s = node.number("delay", least=0)
        kind = node.child().resolved("ByValueCondition", "ByEntityCondition")
        self._test = (
            read_value_condition(kind.child(), world, scope)
            if kind.tag == "ByValueCondition"
            else self._by_entity(kind)
        )
        self.entities: list[Entity] = []
        """Those that last made it hold."""
        self.reset()

    def reset(self) -> None:
        self._before: bool | None = None
        self._changes: deque[tuple[float, bool]] = deque()
        self._latest = self._delayed = False

    def holds(self) -> bool:
        """To be called once a step."""
        now, time_s = self._test(), self._world.time_s
        value, self._before = self._edge(self._before, now), now
        if value != self._latest:
            self._latest = value
            self._changes.append((time_s + self._delay_s, value))
        if self._changes and self._changes[0][0] <= time_s + SAME_TIME_S:
            self._delayed = self._changes.popleft()[1]
        return self._delayed

    def _by_entity(self, node: ScenarioNode) -> Test:
        triggering = node.child("TriggeringEntities")
        entities = self._world.members(triggering.children("EntityRef"))
        if not entities:
            raise triggering.error("<TriggeringEntities> names no entity")
        needed = len(entities) if triggering.choice("triggeringEntitiesRule", ("any", "all")) == "all" else 1
        holds_for = read_entity_condition(node.child("EntityCondition/*"), self._world)

        def test() -> bool:
            found = [entity for entity in entities if entity.present and holds_for(entity)]
            if len(found) >= needed:
                self.entities = found
            return len(found) >= needed

        return test


def _is_criterion(node: ScenarioNode, world: World) -> bool:
    """scenario_runner's pass-or-fail checks are written as stop conditions, but stop nothing."""
    name = node.text("name", "")
    if not name.startswith("criteria_") or node.find("ByValueCondition/ParameterCondition") is None:
        return False
    node.ignore()
    world.note("scenario_runner's criteria_* checks are not evaluated.")
    return True


class Trigger:
    """Fires when all the conditions of any one group hold. With no groups it never fires."""

    def __init__(self, node: ScenarioNode, world: World, scope: tuple[str, ...]) -> None:
        self._groups = []
        for group in node.children("ConditionGroup"):
            if not group.children("Condition"):
                raise group.error("<ConditionGroup> is empty")
            conditions = [item for item in group.children("Condition") if not _is_criterion(item, world)]
            if conditions:
                self._groups.append([_Condition(condition, world, scope) for condition in conditions])
        self.entities: list[Entity] = []
        """Those that made it fire."""

    def reset(self) -> None:
        for group in self._groups:
            for condition in group:
                condition.reset()

    def fires(self) -> bool:
        """To be called once a step. Every condition is checked, since edges and delays need each value."""
        met = [group for group in self._groups if sum(condition.holds() for condition in group) == len(group)]
        if met:
            self.entities = [entity for group in met for condition in group for entity in condition.entities]
        return bool(met)
