"""`--sim carla`."""

import signal

import numpy as np
import pytest

import bridge
from bridge.scene.folder import read_scene
from tests.bridge.sources.carla.support import Command, result, worst_error_m
from tests.carla_server import Actor, Scenery, Script, Server
from tests.carla_server.script import STRAIGHT_ROAD


def entity(name, tag, kind, size, ahead, model="any"):
    dimensions = 'length="{}" width="{}" height="{}"'.format(*size)
    box = f'<BoundingBox><Center x="{ahead}" y="0" z="{size[2] / 2}"/><Dimensions {dimensions}/></BoundingBox>'
    body = f'<{tag} name="{model}" {tag.lower()}Category="{kind}">{box}</{tag}>'
    return f'<ScenarioObject name="{name}">{body}</ScenarioObject>'


def placed(name, x, y, heading, speed):
    dynamics = '<SpeedActionDynamics dynamicsShape="step" value="0" dynamicsDimension="time"/>'
    target = f'<SpeedActionTarget><AbsoluteTargetSpeed value="{speed}"/></SpeedActionTarget>'
    return f"""<Private entityRef="{name}">
<PrivateAction><TeleportAction><Position><WorldPosition x="{x}" y="{y}" h="{heading}"/></Position></TeleportAction>
</PrivateAction><PrivateAction><LongitudinalAction><SpeedAction>{dynamics}{target}</SpeedAction></LongitudinalAction>
</PrivateAction></Private>"""


def after(tag, seconds):
    return f"""<{tag}><ConditionGroup><Condition name="c" delay="0" conditionEdge="none"><ByValueCondition>
<SimulationTimeCondition value="{seconds}" rule="greaterThan"/>
</ByValueCondition></Condition></ConditionGroup></{tag}>"""


def scenario(folder, town, seconds=2, road=STRAIGHT_ROAD):
    """The walker starts closer to the ego than CARLA allows a spawn, and the truck is deleted after a second."""
    (folder / f"{town}.xodr").write_text(road)
    (folder / "drive.xosc").write_text(f"""<OpenSCENARIO><FileHeader revMajor="1" revMinor="1"/>
<RoadNetwork><LogicFile filepath="{town}.xodr"/></RoadNetwork>
<Entities>{entity("Lorry", "Vehicle", "truck", (8, 2.6, 3.4), 2)}
{entity("Ego", "Vehicle", "car", (4.9, 1.8, 1.5), 1.4)}
{entity("Named", "Vehicle", "car", (4.9, 1.8, 1.5), 1.4, "vehicle.audi.a2")}
{entity("Walker", "Pedestrian", "pedestrian", (0.5, 0.5, 1.8), 0)}</Entities>
<Storyboard><Init><Actions>{placed("Ego", 0, -1.75, 0, 10)}{placed("Lorry", 60, 1.75, 3.14159265, 5)}
{placed("Named", 20, -1.75, 0, 8)}
{placed("Walker", 0, -3, 1.3, 1)}</Actions></Init>
<Story name="s"><Act name="a"><ManeuverGroup name="g" maximumExecutionCount="1">
<Actors selectTriggeringEntities="false"/>
<Maneuver name="m"><Event name="e" priority="overwrite"><Action name="x"><GlobalAction><EntityAction entityRef="Lorry">
<DeleteEntityAction/></EntityAction></GlobalAction></Action>{after("StartTrigger", 1)}
</Event></Maneuver></ManeuverGroup>
{after("StartTrigger", 0)}</Act></Story>{after("StopTrigger", seconds)}</Storyboard></OpenSCENARIO>""")
    return folder / "drive.xosc"


def playing(server, path, out):
    return Command("convert", path, "-o", out, "--sim", "carla", "--port", server.port, "--timeout", 20)


def free_running():
    scenery = [Scenery(5, 14, ((30, 6, 0.8), (2.3, 1.0, 0.8), (0, 0, 0)))]
    return Script(
        [], scenery, towns={"Straight": STRAIGHT_ROAD, "Town55": STRAIGHT_ROAD}, synchronous=False, step_s=None
    )


@pytest.mark.parametrize(("name", "town"), [("Town55", "Town55"), ("my_road", "OpenDriveMap")])
def test_entities_move_in_carla_as_in_our_player(tmp_path, name, town):
    path = scenario(tmp_path, name)
    with Server(free_running()) as server, playing(server, path, tmp_path / "out") as command:
        before = server.state()
        assert command.finish() == 0, command.output
        state, history = server.state(), server.history()
    assert (state["town"], state["actors"], state["settings"][:3]) == (town, [], before["settings"][:3])
    assert state["weather"] == pytest.approx(before["weather"])
    (scene, run), alone = result(tmp_path / "out"), bridge.load(path)
    assert (scene.frames, run["ego"]) == (alone.frames, "Ego")
    assert worst_error_m(scene, history) < 0.01
    assert (scene.boxes.name == "parked").sum() == scene.frames
    for entity_name in ("Ego", "Lorry", "Walker", "Named"):
        theirs, ours = (one.boxes[one.boxes.name == entity_name] for one in (scene, alone))
        assert (theirs.frame.tolist(), theirs.category.tolist()) == (ours.frame.tolist(), ours.category.tolist())
        np.testing.assert_allclose(theirs.pose.matrices()[:, :2], ours.pose.matrices()[:, :2], atol=1e-3)
        np.testing.assert_allclose(theirs.corners()[..., 2].min(axis=1), 0, atol=0.01)
    assert 5 < (scene.boxes.name == "Lorry").sum() < 15
    assert any("vehicle.audi.a2" in note and "(Named)" in note for note in run["notes"])
    assert any("vehicle.lincoln.mkz_2020" in note and "(Ego)" in note for note in run["notes"])


def test_the_scenario_sets_the_lights(tmp_path):
    post = '<signal id="7" s="230" t="-5" dynamic="yes" type="1000001" subtype="-1" orientation="+" zOffset="0"/>'
    path = scenario(tmp_path, "Town55", road=STRAIGHT_ROAD.replace("</road>", f"<signals>{post}</signals></road>"))
    phases = "".join(
        f'<Phase name="{state}" duration="0.7"><TrafficSignalState trafficSignalId="7" state="{state}"/>'
        f'<TrafficSignalState trafficSignalId="8" state="{state}"/></Phase>'
        for state in ("green", "off;on;off", "red")
    )
    signals = f'<TrafficSignals><TrafficSignalController name="c">{phases}</TrafficSignalController></TrafficSignals>'
    path.write_text(path.read_text().replace("</RoadNetwork>", f"{signals}</RoadNetwork>"))
    script = free_running()
    script.actors.append(Actor(9, "traffic.traffic_light", (30, 5, 0, 0, 0, 0), light_states=(0, 1, 2), signal="7"))
    with Server(script) as server, playing(server, path, tmp_path / "out") as command:
        assert command.finish() == 0, command.output
        assert not server.state()["frozen"]
    scene, run = result(tmp_path / "out")
    assert scene.lights.state.tolist() == bridge.load(path).lights.state.tolist()
    assert set(scene.lights.state) == {"green", "yellow", "red"}
    assert any("no traffic light" in note and note.endswith("(8).") for note in run["notes"])


def test_an_entity_that_is_hidden_for_a_while_keeps_its_track(tmp_path):
    path = scenario(tmp_path, "Town55")
    events = "".join(
        f'<Event name="{seen}" priority="parallel"><Action name="{seen}"><PrivateAction>'
        f'<VisibilityAction graphics="{seen}" traffic="{seen}" sensors="{seen}"/>'
        f"</PrivateAction></Action>{after('StartTrigger', time_s)}</Event>"
        for seen, time_s in (("false", 0.5), ("true", 1.5))
    )
    text = path.read_text().replace('"false"/>', '"false"><EntityRef entityRef="Named"/></Actors>')
    path.write_text(text.replace("</Maneuver>", f"{events}</Maneuver>"))
    with Server(free_running()) as server, playing(server, path, tmp_path / "out") as command:
        assert command.finish() == 0, command.output
    theirs, ours = (one.boxes[one.boxes.name == "Named"] for one in (result(tmp_path / "out")[0], bridge.load(path)))
    assert theirs.frame.tolist() == ours.frame.tolist()
    assert np.diff(theirs.frame).max() > 5
    assert len(set(theirs.track)) == 1


def rescued(command, scratch):
    (folder,) = scratch.glob("simreal-*")
    scene = read_scene(folder)
    assert f"the {scene.frames} frames so far are a valid scene in {folder}" in command.output
    assert scene.map
    return scene


def test_a_signal_cleans_up_and_keeps_the_frames_so_far_aside(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    path = scenario(tmp_path, "Town55", 500)
    with Server(free_running()) as server, playing(server, path, tmp_path / "out") as command:
        server.call("test_await_call", "apply_batch", 7)
        command.process.send_signal(signal.SIGTERM)
        assert command.finish() == 1
        state = server.state()
    assert (state["actors"], state["settings"][0]) == ([], False)
    assert not (tmp_path / "out").exists()
    assert rescued(command, tmp_path).frames >= 3


def test_a_failing_server_keeps_the_frames_so_far_aside(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = free_running()
    script.refused["tick_cue"] = 20
    with Server(script) as server, playing(server, scenario(tmp_path, "Town55"), tmp_path / "out") as command:
        assert command.finish() == 1
        history = server.history()
    assert worst_error_m(rescued(command, tmp_path), history) < 0.01


def test_a_map_that_would_crash_carla_is_never_sent(tmp_path):
    path = scenario(tmp_path, "odd", road=STRAIGHT_ROAD.replace("<line/>", '<arc curvature="0"/>'))
    with Server(free_running()) as server, playing(server, path, tmp_path / "out") as command:
        assert command.finish() == 2
        assert "copy_opendrive_to_file" not in server.state()["calls"]
    assert "odd.xodr: CARLA's OpenDRIVE parser" in command.output


def test_only_a_scenario_can_be_played(tmp_path):
    (tmp_path / "run.log").touch()
    with pytest.raises(bridge.InputError, match="is not a scenario"):
        bridge.load(tmp_path / "run.log", sim="carla", port=0)
    with pytest.raises(bridge.InputError, match="not one of builtin, carla"):
        bridge.load(tmp_path / "run.log", sim="esmini")
