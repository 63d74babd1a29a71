"""The actions that are implemented, by tag. To add one, write its reader and list it here."""

from collections.abc import Callable

from bridge.sources.openscenario.actions import (
    environment,
    gap,
    instant,
    lateral,
    profile,
    routing,
    side_gap,
    speed,
    synchronize,
    trajectory,
)
from bridge.sources.openscenario.actions.base import GlobalAction, PrivateAction
from bridge.sources.openscenario.document import ScenarioNode
from bridge.sources.openscenario.world import World

_PRIVATE: dict[str, Callable[[ScenarioNode, World], PrivateAction]] = {
    "TeleportAction": instant.read_teleport_action,
    "SpeedAction": speed.read_speed_action,
    "LongitudinalDistanceAction": gap.read_longitudinal_distance_action,
    "LaneChangeAction": lateral.read_lane_change_action,
    "LaneOffsetAction": lateral.read_lane_offset_action,
    "FollowTrajectoryAction": trajectory.read_follow_trajectory_action,
    "LateralDistanceAction": side_gap.read_lateral_distance_action,
    "SpeedProfileAction": profile.read_speed_profile_action,
    "SynchronizeAction": synchronize.read_synchronize_action,
    "AssignRouteAction": routing.read_assign_route_action,
    "AcquirePositionAction": routing.read_acquire_position_action,
    "RandomRouteAction": routing.read_random_route_action,
    "ConnectTrailerAction": instant.read_connect_trailer_action,
    "DisconnectTrailerAction": instant.read_disconnect_trailer_action,
    "VisibilityAction": instant.read_visibility_action,
    "ActivateControllerAction": instant.read_activate_controller_action,
    "AssignControllerAction": instant.read_assign_controller_action,
    "OverrideControllerValueAction": instant.read_override_controller_value_action,
    "LightStateAction": instant.read_appearance_action,
    "AnimationAction": instant.read_appearance_action,
}
_GLOBAL: dict[str, Callable[[ScenarioNode, World], GlobalAction]] = {
    "EnvironmentAction": environment.read_environment_action,
    "EntityAction": instant.read_entity_action,
    "VariableAction": instant.read_variable_action,
    "ParameterAction": instant.read_variable_action,
    "InfrastructureAction": instant.read_infrastructure_action,
    "SetMonitorAction": instant.read_foreign_action,
    "CustomCommandAction": instant.read_foreign_action,
}
_GROUPS = (
    "LongitudinalAction",
    "LateralAction",
    "RoutingAction",
    "ControllerAction",
    "AppearanceAction",
    "TrailerAction",
)
PACING = (
    "SpeedAction",
    "SpeedProfileAction",
    "SynchronizeAction",
    "LongitudinalDistanceAction",
    "FollowTrajectoryAction",
)


def private_actions(node: ScenarioNode) -> list[ScenarioNode]:
    """The actions in a <PrivateAction>: one, except that version 1.0 pairs up controller actions."""
    action = node.child()
    if action.tag not in _GROUPS:
        return [action]
    return action.children() if action.tag == "ControllerAction" else [action.child()]


def read_private_action(node: ScenarioNode, world: World) -> PrivateAction:
    return node.attempt(lambda: node.pick(_PRIVATE)(node, world), None) or (lambda entity: None)


def read_global_action(holder: ScenarioNode, world: World) -> GlobalAction:
    """From a <GlobalAction> or a <UserDefinedAction>."""
    node = holder.resolved("GlobalAction", "UserDefinedAction").child()
    return node.attempt(lambda: node.pick(_GLOBAL)(node, world), lambda: None)
