"""Reads and performs a storyboard's <Init>."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter

from bridge.sources.openscenario.actions import private_actions, read_global_action, read_private_action
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import Entity, World

# Init's actions are simultaneous, so they run in the order in which they need each other, not that of the file.
_FIXED_ROUTE_STAGE, _PLACING_STAGE, _UNPLACED_STAGE, _LAST_STAGE = 0, 1, 2, 5
_STAGES = {"TeleportAction": 1, "AddEntityAction": 1, "SpeedAction": 3, "FollowTrajectoryAction": 4}


@dataclass(frozen=True)
class _Step:
    node: ScenarioNode
    entity: Entity | None
    perform: Callable[[], object]


def read_init(node: ScenarioNode, world: World) -> Callable[[], None]:
    """Returns what performs it."""
    stages: list[list[_Step]] = [[] for _ in range(_LAST_STAGE + 1)]
    for holder in node.children("Actions/*"):
        if holder.tag == "Private":
            entities = world.members([holder])
            for action in (found for item in holder.children("PrivateAction") for found in private_actions(item)):
                start = read_private_action(action, world)
                steps = [_Step(action, entity, partial(start, entity)) for entity in entities]
                stages[_STAGES.get(action.tag, _LAST_STAGE)] += steps
                if action.tag == "AssignRouteAction" and not action.entity_references():
                    # Also ahead of time, since a relative position follows the route of the entity that it places.
                    stages[_FIXED_ROUTE_STAGE] += steps
        else:
            perform, action = read_global_action(holder, world), holder.child()
            added = action.find("AddEntityAction")
            step = _Step(added or action, world.entity(action) if added else None, perform)
            stages[_STAGES.get(step.node.tag, _LAST_STAGE)].append(step)

    def perform_all() -> None:
        for stage, steps in enumerate(stages):
            if stage == _UNPLACED_STAGE:
                _bring_in_unplaced([step for later in stages for step in later], world)
            for step in _in_order_of_need(steps, world):
                step.perform()
                if step.entity is not None and stage != _FIXED_ROUTE_STAGE:
                    step.entity.present = True

    return perform_all


def _bring_in_unplaced(steps: list[_Step], world: World) -> None:
    on_trajectory = {step.entity for step in steps if step.node.tag == "FollowTrajectoryAction"}
    for entity in (step.entity for step in steps):
        if entity is not None and not entity.present and entity.tractor is None:
            entity.present = True
            world.teleport(entity, entity.state.place)
            if entity not in on_trajectory:
                world.repair(f"<Init> gives {entity.name} no position, so it starts at the origin.")


def _in_order_of_need(steps: list[_Step], world: World) -> list[_Step]:
    by_entity: dict[Entity | None, list[_Step]] = {}
    sorter: TopologicalSorter[Entity | None] = TopologicalSorter()
    for step in steps:
        by_entity.setdefault(step.entity, []).append(step)
        needed = [_lead(world.entity(node)) for node in step.node.entity_references()]
        sorter.add(step.entity, *(entity for entity in needed if entity is not step.entity))
    try:
        return [step for entity in sorter.static_order() for step in by_entity.get(entity, ())]
    except CycleError as error:
        circle = error.args[1]
        if _STAGES.get(steps[0].node.tag) != _PLACING_STAGE:
            world.note("Some actions in <Init> refer to each other in a circle, and ran in the order of the file.")
            return steps
        names = " -> ".join(entity.name for entity in circle)
        raise by_entity[circle[0]][0].node.error(f"circular references in <Init>: {names}") from None


def _lead(entity: Entity) -> Entity:
    """A trailer gets its place from the head of its train."""
    while entity.tractor is not None:
        entity = entity.tractor
    return entity
