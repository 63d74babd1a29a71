"""Actions that are over at once."""

from bridge.sources.openscenario.actions.base import GlobalAction, PrivateAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.positions import read_position
from bridge.sources.openscenario.routes import Route
from bridge.sources.openscenario.signals import read_signal_id
from bridge.sources.openscenario.values import Variable, read_value
from bridge.sources.openscenario.world import Entity, World

MAX_TRAIN = 100


def read_teleport_action(node: ScenarioNode, world: World) -> PrivateAction:
    position = read_position(node.child("Position"), world)

    def start(entity: Entity) -> None:
        world.route_of_placed = entity.route.whole or entity.route
        place = position()
        world.route_of_placed = Route()
        for control in [control for control in entity.controls if control.lateral]:
            control.finish("stopTransition")
        if entity.tractor is not None and entity.tractor.present:
            world.note(f"{entity.name} is being towed, so the <TeleportAction> on line {node.line} does not move it.")
        else:
            world.teleport(entity, place)

    return start


def read_entity_action(node: ScenarioNode, world: World) -> GlobalAction:
    entity, action = world.entity(node), node.child().resolved("AddEntityAction", "DeleteEntityAction")
    position = read_position(action.child("Position"), world) if action.tag == "AddEntityAction" else None

    def start() -> None:
        if position is None:
            for member in entity.train():
                member.stop_controls()
                member.was_deleted, member.present = member.was_deleted or member.present, False
            if entity.tractor is not None:
                _uncouple(entity.tractor)
        elif entity.present:
            world.note(f"{entity.name} was already there when line {node.line} added it.")
        else:
            world.teleport(entity, position())
        entity.present = position is not None

    return start


def read_variable(node: ScenarioNode, world: World) -> Variable:
    if node.tag.startswith("Parameter"):
        return node.parameter(node.text("parameterRef")).variable
    return node.lookup("variableRef", world.variables, "variable")


def read_variable_action(node: ScenarioNode, world: World) -> GlobalAction:
    """Also a ParameterAction, which versions before 1.2 use to the same end."""
    variable = read_variable(node, world)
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
    entity.has_controller = True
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
    node.ignore()
    active = [pedal.tag for pedal in node.children() if pedal.flag("active")]
    if not active:
        return lambda entity: None
    return lambda entity: world.note(f"{entity.name}'s {', '.join(active)} override has no controller to act on.")


def read_appearance_action(node: ScenarioNode, world: World) -> PrivateAction:
    node.ignore()
    return lambda entity: world.note(f"{entity.name}'s <{node.tag}> has no effect: scenes hold only boxes.")


def read_visibility_action(node: ScenarioNode, world: World) -> PrivateAction:
    node.ignore()
    visible = node.flag("graphics")

    def start(entity: Entity) -> None:
        for member in entity.train():
            member.visible = visible
        if not visible:
            world.note(f"{entity.name} has no box while a <VisibilityAction> hides it.")

    return start


def couple(node: ScenarioNode, tractor: Entity, trailer: Entity) -> None:
    if tractor.body.hitch_x is None or trailer.body.coupler_x is None:
        raise node.error(
            f"to be coupled, {tractor.name!r} needs a <TrailerHitch> and {trailer.name!r} a <TrailerCoupler>"
        )
    train = trailer.train()
    if tractor in train or len(train) >= MAX_TRAIN:
        raise node.error(f"{tractor.name!r} would tow itself, or over the limit of {MAX_TRAIN} trailers")
    for former in (tractor, trailer.tractor):
        if former is not None:
            _uncouple(former)
    trailer.stop_controls()
    tractor.trailer, trailer.tractor = trailer, tractor


def _uncouple(tractor: Entity) -> None:
    if tractor.trailer is not None:
        tractor.trailer.tractor, tractor.trailer = None, None


def read_connect_trailer_action(node: ScenarioNode, world: World) -> PrivateAction:
    trailer = world.entity(node, "trailerRef")

    def start(entity: Entity) -> None:
        couple(node, entity, trailer)
        if not trailer.present:
            world.teleport(entity, entity.state.place)

    return start


def read_disconnect_trailer_action(node: ScenarioNode, world: World) -> PrivateAction:
    def start(entity: Entity) -> None:
        if entity.trailer is not None:
            world.let_go(entity.trailer)
        _uncouple(entity)

    return start


def read_infrastructure_action(node: ScenarioNode, world: World) -> GlobalAction:
    action = node.child("TrafficSignalAction/*").resolved("TrafficSignalStateAction", "TrafficSignalControllerAction")
    if action.tag == "TrafficSignalStateAction":
        change = {read_signal_id(action, "name", world.network): action.text("state")}
        return lambda: world.signals.states.update(change)
    controller = action.lookup("trafficSignalControllerRef", world.signals.controllers, "traffic signal controller")
    phase = controller.read_phase(action)

    def start() -> None:
        controller.jump(phase, world.time_s)
        world.signals.run_to(world.time_s)

    return start


def read_foreign_action(node: ScenarioNode, world: World) -> GlobalAction:
    """One that is addressed to some other program."""
    node.ignore()
    return lambda: world.note(f"The <{node.tag}> on line {node.line} was not run.")
