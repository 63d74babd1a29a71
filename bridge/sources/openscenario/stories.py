"""Reads a <Storyboard>'s stories into elements."""

from collections.abc import Callable

from bridge.sources.openscenario.actions import PACING, private_actions, read_global_action, read_private_action
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.storyboard import Element
from bridge.sources.openscenario.triggers import Trigger
from bridge.sources.openscenario.world import Control, Entity, World

_PRIORITIES = ("override", "overwrite", "skip", "parallel")


def read_storyboard(node: ScenarioNode, world: World) -> Element:
    root = Element(world, None, ())
    triggered = [(root, node)]

    def add(parent: Element, node: ScenarioNode) -> Element:
        name = node.text("name", "")
        element = Element(world, parent, (*parent.path, name))
        if node.tag in ("ManeuverGroup", "Event"):
            element.most_runs = node.integer("maximumExecutionCount", 1, least=0)
        if node.tag in ("Act", "Event"):
            triggered.append((element, node))
        parent.children.append(element)
        world.elements.setdefault((node.tag[0].lower() + node.tag[1:], name), []).append(element)
        return element

    def add_group(act: Element, node: ScenarioNode) -> None:
        group, actors = add(act, node), _read_actors(node.child("Actors"), act, world)
        for source in node.children():
            if source.tag != "Actors":
                maneuver_node = source.resolved("Maneuver")
                maneuver = add(group, maneuver_node)
                for event_node in maneuver_node.children("Event"):
                    event = add(maneuver, event_node)
                    event.priority = event_node.choice("priority", _PRIORITIES)
                    event.counts_skips = node.document.minor_version >= 3
                    for action in event_node.children("Action"):
                        add(event, action).perform = _read_action(action, actors, world)

    for story_node in node.children("Story"):
        story = add(root, story_node)
        for act_node in story_node.children("Act"):
            act = add(story, act_node)
            for group_node in act_node.children("ManeuverGroup"):
                add_group(act, group_node)
    # Last, because a condition may name an element further down the file.
    for element, source in triggered:
        start, stop = source.find("StartTrigger"), source.find("StopTrigger")
        if start and not start.children():
            world.repair(f"The empty <StartTrigger> on line {start.line} was taken as none: it fires at once.")
        element.start_trigger = Trigger(start, world, element.path) if start and start.children() else None
        element.stop_trigger = Trigger(stop, world, element.path) if stop else None
    root.arm()
    return root


def _read_actors(node: ScenarioNode, act: Element, world: World) -> Callable[[], list[Entity]]:
    named = world.members(node.children("EntityRef"))
    selects = node.flag("selectTriggeringEntities", False)
    return lambda: list(dict.fromkeys(named + (act.start_trigger.entities if selects and act.start_trigger else [])))


def _read_action(holder: ScenarioNode, actors: Callable[[], list[Entity]], world: World) -> Callable[[], list[Control]]:
    node = holder.find("*")
    if node is None:
        holder.repair("the <Action> is empty, and does nothing")
        return list
    if node.tag != "PrivateAction":
        happen = read_global_action(node, world)
        return lambda: happen() or []
    actions = [read_private_action(action, world) for action in private_actions(node)]
    if any(action.tag in PACING for action in private_actions(node)):
        for actor in actors():
            actor.is_paced = True

    def perform() -> list[Control]:
        present = [actor for actor in actors() if actor.present]
        if len(present) < max(len(actors()), 1):
            world.note(f"The action on line {node.line} started while an actor for it was missing.")
        return [control for actor in present if not actor.driver for action in actions if (control := action(actor))]

    return perform
