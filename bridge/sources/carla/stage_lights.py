"""Mirrors the signal states of a running scenario on CARLA's traffic lights."""

from collections.abc import Mapping
from typing import Any

from bridge.sources.carla.connection import import_carla, simulator_calls
from bridge.sources.carla.owner import Owner
from bridge.sources.carla.remarks import Remarks
from bridge.sources.openscenario.signals import light_state


class StageLights:
    """CARLA runs its lights until the scenario first sets one. Then all are frozen, as it cannot freeze only some."""

    def __init__(self, owner: Owner, notes: Remarks) -> None:
        self._owner, self._notes, self._frozen = owner, notes, False
        self._shown: dict[str, str] = {}

    def show(self, states: Mapping[str, str]) -> None:
        """`states` are by OpenDRIVE id, as the scenario words them."""
        changed = {signal: text for signal, text in states.items() if self._shown.get(signal) != text}
        if not changed:
            return
        with simulator_calls("setting its traffic lights"):
            actors = self._owner.world.get_actors().filter("traffic.traffic_light*")
            lights = {light.get_opendrive_id(): light for light in actors}
            for signal, text in changed.items():
                if signal in lights:
                    self._set(lights[signal], text)
                elif signal not in self._shown:
                    self._notes.add(
                        "CARLA has no traffic light for a signal, so its state only drives triggers", signal
                    )
        self._shown |= changed

    def _set(self, light: Any, text: str) -> None:
        world, state = self._owner.world, light_state(text)
        if state == "unknown":
            self._notes.add(f"CARLA's lights cannot show {text!r}, and keep the state before it")
            return
        if not self._frozen:
            self._frozen = True
            self._owner.at_exit("let its traffic lights run again", lambda: world.freeze_all_traffic_lights(False))
            world.freeze_all_traffic_lights(True)
        light.set_state(getattr(import_carla().TrafficLightState, state.capitalize()))
