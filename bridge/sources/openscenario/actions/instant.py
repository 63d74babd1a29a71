"""Actions that are over at once."""

from bridge.sources.openscenario.actions.base import GlobalAction, PrivateAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.positions import read_position
from bridge.sources.openscenario.values import read_value
from bridge.sources.openscenario.world import Entity, World


def read_teleport_action(node: ScenarioNode, world: World) -> PrivateAction:
    position = read_position(node.child("Position"), world)

    def start(entity: Entity) -> None:
        place = position()
        for control in [control for control in entity.controls if control.lateral]:
            control.finish("stopTransition")
        entity.put(place)

    return start


def read_entity_action(node: ScenarioNode, world: World) -> GlobalAction:
    entity, action = world.entity(node), node.child().resolved("AddEntityAction", "DeleteEntityAction")
    position = read_position(action.child("Position"), world) if action.tag == "AddEntityAction" else None

    def start() -> None:
        if position is None:
            entity.stop_controls()
        elif entity.present:
            world.note(f"{entity.name} was already there when line {node.line} added it.")
        else:
            entity.put(position())
        entity.present = position is not None

    return start


def read_variable_action(node: ScenarioNode, world: World) -> GlobalAction:
    variable = node.lookup("variableRef", world.variables, "variable")
    action = node.child().resolved("SetAction", "ModifyAction")
    if action.tag == "SetAction":
        value = read_value(action, variable.type)
        return lambda: setattr(variable, "value", value)
    rule = action.child("Rule/*").resolved("AddValue", "MultiplyByValue")
    if isinstance(variable.value, str | bool):
        raise rule.error(f"<{rule.tag}> needs a number, and the variable is a {variable.type}")
    number = rule.number("value")

    def start() -> None:
        value = float(variable.value) + number if rule.tag == "AddValue" else float(variable.value) * number
        variable.value = value if variable.type == "double" else value // 1

    return start


def note_controller(holder: ScenarioNode, entity: Entity, world: World) -> None:
    """`holder` holds a controller or a reference to one, which need not resolve since it is not run."""
    holder.ignore()
    for node in holder.children():
        if node.tag == "ObjectController":
            note_controller(node, entity, world)
        else:
            name = node.text("entryName") if node.tag == "CatalogReference" else node.text("name", "")
            world.note(f"{entity.name}'s controller {name} was not run; it follows the storyboard.")


def read_assign_controller_action(node: ScenarioNode, world: World) -> PrivateAction:
    node.ignore()
    return lambda entity: note_controller(node, entity, world)


def read_activate_controller_action(node: ScenarioNode, world: World) -> PrivateAction:
    node.ignore()
    return lambda entity: None


def read_override_controller_value_action(node: ScenarioNode, world: World) -> PrivateAction:
    for pedal in node.children():
        if pedal.flag("active"):
            raise pedal.error(f"an active <{pedal.tag}> override is not supported")
    return read_activate_controller_action(node, world)


def read_appearance_action(node: ScenarioNode, world: World) -> PrivateAction:
    node.ignore()
    return lambda entity: world.note(f"{entity.name}'s <{node.tag}> has no effect: scenes hold only boxes.")
