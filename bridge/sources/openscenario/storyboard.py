"""The storyboard's state machine: standby, running, complete."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bridge.sources.openscenario.triggers import Trigger
from bridge.sources.openscenario.world import Control, World


@dataclass(eq=False)
class Element:
    """The storyboard itself, or a story, act, maneuver group, maneuver, event or action."""

    world: World
    parent: "Element | None"
    path: tuple[str, ...]
    """The names from the story down."""
    children: list["Element"] = field(default_factory=list)
    start_trigger: Trigger | None = None
    """With none, it starts as soon as its parent runs."""
    stop_trigger: Trigger | None = None
    most_runs: int = 1
    priority: str = "parallel"
    counts_skips: bool = False
    """Being skipped uses up a run, as it does from version 1.3."""
    perform: Callable[[], list[Control]] | None = None
    """What an action does when it starts."""
    state: str = "initState"
    transitions: dict[str, tuple[int, float]] = field(default_factory=dict)
    """How often each has happened, and when last."""
    _runs: int = 0
    _controls: list[Control] = field(default_factory=list)

    def arm(self) -> None:
        """Enters standby, as at its parent's start."""
        self.state, self._runs = "standbyState" if self.most_runs else "completeState", 0
        for trigger in (self.start_trigger, self.stop_trigger):
            if trigger is not None:
                trigger.reset()

    def settle(self) -> None:
        """Ends whatever has finished, from the actions up."""
        if self.state == "runningState":
            for child in self.children:
                child.settle()
            self._end_if_done()

    def decide(self) -> None:
        """Checks the triggers, and starts and stops what they say. To be called once a step."""
        if self.state == "completeState":
            return
        if self.stop_trigger is not None and self.stop_trigger.fires():
            self.stop()
            return
        if self.state == "standbyState" and (self.start_trigger is None or self.start_trigger.fires()):
            self._start()
        if self.state == "runningState":
            for child in self.children:
                child.decide()
            self._end_if_done()

    def stop(self) -> None:
        if self.state != "completeState":
            for child in self.children:
                child.stop()
            for control in self._controls:
                control.finish("stopTransition")
            self._pass("stopTransition", "completeState")

    def _start(self) -> None:
        if self.parent is not None and self.priority != "parallel":
            running = [other for other in self.parent.children if other.state == "runningState"]
            if running and self.priority == "skip":
                self._runs += self.counts_skips
                self._pass("skipTransition", self._state_after_run())
                return
            for other in running:
                other.stop()
        self._runs += 1
        self._pass("startTransition", "runningState")
        for child in self.children:
            child.arm()
        if self.perform is not None:
            self._controls = self.perform()

    def _end_if_done(self) -> None:
        # The storyboard itself outlasts its stories: only its stop trigger ends it.
        if self.parent is None or any(child.state != "completeState" for child in self.children):
            return
        outcomes = [control.outcome for control in self._controls]
        if "stopTransition" in outcomes and None not in outcomes:
            self.stop()
        elif None not in outcomes:
            self._pass("endTransition", self._state_after_run())
            if self.start_trigger is not None:
                self.start_trigger.reset()

    def _state_after_run(self) -> str:
        return "standbyState" if self._runs < self.most_runs else "completeState"

    def _pass(self, transition: str, state: str) -> None:
        self.state = state
        self.transitions[transition] = (self.transitions.get(transition, (0, 0.0))[0] + 1, self.world.time_s)
