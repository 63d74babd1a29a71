"""`simreal drive`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bridge
from bridge.cli import options
from bridge.cli.table import counted, print_table, printable
from bridge.sources.carla.connection import HOST, PORT, TIMEOUT_S

AGENT_HELP = "A Python file, plain or leaderboard, or an example: route_follower, pixel_brake, leaderboard_agent."
MODEL_HELP = "auto (the default), preview (no model), draft, streaming, unimlvg, ctsd35, a folder or a YAML file."
AgentConfig = Annotated[Path | None, Option("--agent-config", metavar="PATH", help="Passed on to the agent.")]
AgentTimeout = Annotated[
    float | None, Option("--agent-timeout", metavar="S", help="The longest that one answer may take (default 60).")
]
ControlRate = Annotated[
    float | None, Option("--control-hz", metavar="N", help="A multiple of --fps (default: the agent's, or --fps).")
]
StopOnCollision = Annotated[bool, Option("--stop-on-collision", help="End the run at the first collision.")]
_MOST_EVENTS = 20


def drive(
    source: options.Source,
    out: options.Out,
    agent: Annotated[str | None, Option("--agent", metavar="FILE.py", help=AGENT_HELP)] = None,
    replay: Annotated[bool, Option("--replay", help="SOURCE is a stored run: drive its controls again.")] = False,
    live: Annotated[bool, Option("--live", help="Serve a page to watch; with no agent, its keyboard drives.")] = False,
    live_port: Annotated[int, Option("--live-port", metavar="P", help="The page's port (default: any free one).")] = 0,
    model: Annotated[str | None, Option("--model", metavar="M", help=MODEL_HELP)] = None,
    preset: options.Preset = None,
    accelerate: options.Accelerate = None,
    weather: options.Weather = None,
    prompt: options.Prompt = None,
    seed: Annotated[int | None, Option(metavar="N", help="One seed gives one result (default 0).")] = None,
    agent_config: AgentConfig = None,
    agent_timeout: AgentTimeout = None,
    control_hz: ControlRate = None,
    stop_on_collision: StopOnCollision = False,
    scene: options.Scene = None,
    rig: options.Rig = None,
    seconds: options.Seconds = None,
    fps: options.Fps = None,
    map: options.Map = None,
    ego: options.Ego = None,
    assignments: options.Set = None,
    sim: options.Sim = "builtin",
    host: options.Host = HOST,
    port: options.Port = PORT,
    timeout: options.Timeout = TIMEOUT_S,
    overwrite: options.Overwrite = False,
) -> None:
    """Let an agent drive through a scenario or a recorded drive, seeing generated frames."""
    given = options.played(seconds, fps, map, ego, assignments, "none")
    given |= {"ego_driver": None, "scene": scene, "preset": preset, "accelerate": accelerate}
    given |= {"model": model, "weather": weather, "prompt": prompt, "seed": seed, "rig": rig}
    given |= {"agent_config": agent_config, "agent_timeout": agent_timeout, "control_hz": control_hz}
    given |= {} if sim == "builtin" else {"sim": sim, "host": host, "port": port, "timeout": timeout}
    given = {name: value for name, value in given.items() if value is not None}
    given |= {"stop_on_collision": stop_on_collision, "overwrite": overwrite, "live": live, "live_port": live_port}
    try:
        run = bridge.drive(source, out, agent=agent, replay=replay, progress=True, **given)
    except bridge.AgentError as error:
        raise ChildProcessError(str(error)) from error
    _print_score(run["score"])
    if replay:
        print(f"The score is {'the same as' if run['same_score'] else 'not that of'} the stored run.")
    print(printable(f"Wrote {counted(run['frames'], 'frame')}: {out / 'surround.mp4'}, {out / 'score.json'}"))


def _print_score(score: dict[str, Any]) -> None:
    events, rows = score["events"], []
    for event in events[:_MOST_EVENTS]:
        detail = f" with {event['name']}" if "name" in event else ""
        detail += "" if event.get("at_fault", True) else " (not the ego's fault)"
        rows.append((f"{event['time_s']:.2f} s", event["kind"].replace("_", " ") + detail))
    rows += [("", f"and {len(events) - _MOST_EVENTS:,} more")] if len(events) > _MOST_EVENTS else []
    print_table([*rows, (f"{score['duration_s']:.2f} s", score["ending"])])
    route, collisions = f"{score['route_completion']:.0%} of the route", counted(len(score["collisions"]), "collision")
    print(f"Driving score {score['driving_score']:.1f}: {route}, {collisions}")
