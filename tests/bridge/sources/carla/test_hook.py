"""The hook, through the real client. Each `_function` runs in a process of its own."""

import gc
import math
import sys
import threading

import carla
import numpy as np
import pytest

import bridge
from bridge.projection.prompts import PromptWriter
from bridge.sources.carla import feed
from tests.bridge.sources.carla.support import (
    MIRROR,
    camera,
    car,
    client_of,
    hero,
    isolated,
    result,
    transform,
    true_corners,
    vertices,
    worst_error_m,
)
from tests.carla_server import Actor, Scenery, Script, Server
from tests.carla_server.script import NO_BOX, ORIGIN
from tests.carla_server.world import FIRST_FRAME

WALKER_BOX = ((0, 0, 0), (0.19, 0.19, 0.93), (0, 0, 0))


def _watch(port, count, options):
    client, ticks, truths = client_of(port), [], []
    world = client.get_world()
    with bridge.attach(client, **options) as hook:
        for _ in range(count):
            ticks.append(hook.read(world.tick()))
            states = world.get_snapshot()
            actors = world.get_actors([state.id for state in states])
            truths.append({str(a.id): vertices(a.bounding_box, states.find(a.id).get_transform()) for a in actors})
    return ticks, truths, hook.origin, hook.map


def watch(script, count, **options):
    """The ticks, the client's own corners of each actor in each, the origin and the map."""
    with Server(script) as server:
        return isolated(_watch, server.port, count, options)


def corners_by_track(tick):
    return dict(zip(tick.boxes.track, tick.boxes.corners(), strict=True))


def test_corners_agree_with_the_client_in_every_tick():
    tilted = ((0.4, -0.3, 0.9), (2.0, 0.9, 0.8), (12, -40, 7))
    actors = [
        hero(),
        car(2, 30, 5, rates=(-4, 2, 0, 30, -90, 50), box=tilted),
        car(3, 9000, -7000, 40, rates=(20, 0, 0, 0, 10, 0), born=5, dies=20),
        Actor(4, "walker.pedestrian.0007", (15, 6, 0.93, 0, 170, 0), (0, -1.4, 0, 0, 20, 0), box=WALKER_BOX),
        Actor(5, "static.prop.streetbarrier", (25, -3, 0, 0, 60, 80), box=tilted),
        Actor(6, "spectator", box=NO_BOX),
        Actor(7, "traffic.speed_limit.30"),
        Actor(8, "static.trigger.friction", (20, 0, 0, 0, 0, 0), box=((0, 0, 0), (7, 7, 7), (0, 0, 0))),
    ]
    ticks, truths, origin, hd_map = watch(Script(actors), 30)
    for number, (tick, truth) in enumerate(zip(ticks, truths, strict=True), 1):
        assert tick.source_frame == FIRST_FRAME + number
        assert set(tick.boxes.track) == {"1", "2", "4", "5"} | ({"3"} if 5 <= number < 20 else set())
        assert max(np.abs(ours - truth[track]).max() for track, ours in corners_by_track(tick).items()) < 0.01
        assert tick.boxes.track[tick.boxes.is_ego].tolist() == ["1"]
    categories = dict(zip(ticks[0].boxes.track, ticks[0].boxes.category, strict=True))
    assert categories == {"1": "car", "2": "car", "4": "pedestrian", "5": "other"}
    assert (origin.ego, origin.repairs, origin.notes) == ("hero", (), ())
    assert sorted(element.subtype for element in hd_map if element.kind == "lane") == ["driving", "driving"]


def test_the_ego_frame_is_under_the_rear_axle_and_leans_with_the_car():
    pose = (10, 2, 0.2, 20, 35, 25)
    (tick,), *_ = watch(Script([hero(pose=pose, rates=ORIGIN, box=((0, 0, 0.7), (2.45, 1, 0.7), (0, 0, 0)))]), 1)
    theirs = transform(pose)
    axle = theirs.transform(carla.Location(-1.397, 0, 0))
    axes = [theirs.get_forward_vector(), theirs.get_right_vector() * -1, theirs.get_up_vector(), axle]
    expected = np.array([(v.x, v.y, v.z) for v in axes]) * MIRROR
    np.testing.assert_allclose(tick.world_from_ego[:3], expected.T, atol=1e-3)


def test_parked_vehicles_appear_once_each():
    body = ((40, 6, 0.8), (2.3, 1.0, 0.8), (0, 30, 0))
    mesh = {"mesh_path": "/Game/Carla/Static/Car/4Wheeled/ParkedVehicles/Lincoln/SM_LincolnParked.SM_LincolnParked"}
    big = 2**63 + 5
    scenery = [
        Scenery(big + 1, 14, ((40.2, 6, 1.1), (1.2, 0.8, 0.4), (0, 30, 0))),  # Its windows.
        Scenery(big + 2, 14, ((41.9, 7.1, 0.5), (0.2, 0.0, 0.05), (0, 30, 0))),  # Its number plate.
        Scenery(big, 14, body),
        Scenery(big + 3, 14, body),
        Scenery(20, 14, ((38.7, 8.2, 0.8), *body[1:])),  # The next car, close beside it.
        Scenery(21, 19, ((60, 6, 0.8), (0.8, 0, 0.8), (0, 0, 0))),
        Scenery(22, 14, ((10.3, 2.1, 0.9), *body[1:])),  # The hero.
        Scenery(23, 14, ((80, 6, 0.7), *body[1:])),  # The prop.
        Scenery(24, 3, ((50, 30, 5), (10, 10, 5), (0, 0, 0))),  # A building.
        Scenery(25, 15, ((700, 6, 1), *body[1:])),
    ]
    prop = Actor(2, "static.prop.mesh", (80, 6, 0, 0, 30, 0), attributes=mesh)
    ticks, _, origin, _ = watch(Script([hero(), prop], scenery), 3)
    for tick in ticks:
        listed = sorted(zip(tick.boxes.track, tick.boxes.category, strict=True))
        parked = [("parked-20", "car"), ("parked-21", "bicycle"), (f"parked-{big}", "car")]
        assert listed == [("1", "car"), ("2", "car"), *parked]
        assert np.abs(corners_by_track(tick)[f"parked-{big}"] - true_corners(ORIGIN, body)).max() < 0.01
    assert len(origin.repairs) == 3
    assert any("parked bicycle had a box of no size" in line for line in origin.repairs)


def test_parked_vehicles_come_into_range_as_the_ego_moves():
    scenery = [Scenery(i, 14, ((x, 6, 0.8), (2.3, 1.0, 0.8), (0, 0, 0))) for i, x in enumerate([40, 700])]
    ticks, *_ = watch(Script([hero(jumps={2: (650, 0, 0, 0, 0, 0)})], scenery), 2)
    assert [tick.boxes.track.tolist() for tick in ticks] == [["1", "parked-0"], ["1", "parked-1"]]


def test_unsound_boxes_and_missing_base_types_are_repaired_and_listed(tmp_path):
    bicycle, huge = {"base_type": "bicycle"}, ((0, 0, 250), (0.8, 0.3, 250), (0, 0, 0))
    actors = [
        hero(),
        Actor(2, "vehicle.gazelle.omafiets", (20, 0, 0, 0, 0, 0), attributes=bicycle, box=NO_BOX),
        Actor(3, "vehicle.bh.crossbike", (25, 0, 0, 0, 0, 0), attributes=bicycle, box=huge),
        Actor(4, "vehicle.mini.cooper_s", (30, 0, 0, 0, 0, 0), attributes={"base_type": ""}),
        Actor(5, "vehicle.acme.coach", (45, 0, 0, 0, 0, 0), tags=(16,)),
    ]
    watch(Script(actors), 1, out=tmp_path)
    scene, run = result(tmp_path)
    assert scene.boxes.category.tolist() == ["car", "bicycle", "bicycle", "car", "bus"]
    np.testing.assert_allclose(scene.boxes.size[1:3], [(1.84, 0.66, 1.78), (1.51, 0.87, 1.61)])
    np.testing.assert_allclose(scene.boxes.pose.position[1:3], [(20, 0, 0.89), (25, 0, 0.805)])
    for line, words in zip(run["repairs"], ["no size", "absurd size", "blueprint table", "semantic tags"], strict=True):
        assert words in line


def test_hidden_actors_are_left_out_and_a_teleport_is_not_interpolated(tmp_path):
    jumps = {4: (50, 0, 0, 0, 0, 0), 8: (150, 0, 0, 0, 0, 0)}
    script = Script([hero(), car(2, 50, z=-500, jumps=jumps), car(3, math.nan)])
    ticks, _, origin, _ = watch(script, 12, out=tmp_path, fps=60)
    assert [len(tick.boxes) for tick in ticks] == [1] * 3 + [2] * 9
    boxes = result(tmp_path)[0].boxes
    assert set(map(tuple, boxes.pose.position[boxes.track == "2"].round(3))) == {(50, 0, 0.72), (150, 0, 0.72)}
    assert [line.split(" (")[1] for line in origin.notes] == ["id 3).", "id 2)."]


def test_the_rig_is_the_cameras_on_the_ego():
    mount = (1.2, -0.6, 1.7, -10, -55, 5)
    actors = [
        hero(),
        car(2, 40),
        camera(3, "left side/1", mount, lens={"fov": "70", "lens_circle_multiplier": "3"}),
        camera(4, parent=2),
        camera(5, parent=0),
        camera(6, born=3),
        camera(7, born=3, rates=(1, 0, 0, 0, 0, 0)),
    ]
    with Server(Script(actors)) as server:
        ticks, _, origin, _ = isolated(_watch, server.port, 50, {})
        history = server.history()
    assert [one.name for one in ticks[0].rig.cameras] == ["left_side_1"]
    assert [one.name for one in ticks[-1].rig.cameras] == ["left_side_1", "front", "front_2"]
    for tick in ticks:
        # A point 10 m ahead of the sensor, 2 m to its right and 1 m above it.
        point = transform(history[tick.source_frame][1][3][0]).transform(carla.Location(10, 2, 1))
        seen = tick.rig.cameras_from_world(tick.world_from_ego)[0] @ [point.x, -point.y, point.z, 1]
        focal = 32 / math.tan(math.radians(35))
        pixel = tick.rig.cameras[0].intrinsics @ seen[:3] / seen[2]
        np.testing.assert_allclose(pixel[:2], [32 + focal * 0.2, 16 - focal * 0.1], atol=0.01)
    distorted, loose = origin.notes
    assert "lens_circle_multiplier=3" in distorted
    assert loose.endswith("(front_2).")


@pytest.mark.parametrize(("cameras", "rig", "count"), [([camera(2)], "waymo", 5), ([], None, 6)])
def test_a_given_rig_wins_and_the_default_stands_in(cameras, rig, count):
    (tick,), *_ = watch(Script([hero(), *cameras]), 1, rig=rig)
    assert len(tick.rig.cameras) == count


def test_weather_becomes_the_prompt(tmp_path):
    hard_rain_at_night = (100, 100, 90, 100, -1, -90, 7, 0.75, 0.1, 100, 1, 0.03, 0.03, 0)
    watch(Script([hero()], weather={5: hard_rain_at_night}), 8, out=tmp_path)
    writer = PromptWriter(result(tmp_path)[0])
    assert writer.prompts(1)[0].startswith("daytime. clear sky.")
    assert writer.prompts(2)[0].startswith("night. rainy, wet road.")


def test_a_server_without_weather_gives_a_clear_day_and_says_so():
    (tick,), _, origin, _ = watch(Script([hero()], refused={"get_weather_parameters": 0}), 1)
    assert tick.weather == bridge.scene.Weather()
    assert "keeps the last weather known" in origin.notes[0]


def _read_late(port, out):
    client = client_of(port)
    world = client.get_world()
    with bridge.attach(client, out, fps=20) as hook:
        first = hook.read(world.tick())
        frames = [world.tick() for _ in range(9)]
        assert hook.read(frames[3]).source_frame == frames[3]
        assert hook.read().source_frame == frames[4]
        with pytest.raises(bridge.InputError, match="is past"):
            hook.read(first.source_frame)
        raise ZeroDivisionError


def _read_late_and_fail(port, out):
    with pytest.raises(ZeroDivisionError):
        _read_late(port, out)


def test_ticks_read_late_or_never_keep_their_own_poses_and_lights(tmp_path):
    light = Actor(9, "traffic.traffic_light", (30, 4, 0, 0, 0, 0), light_states=(0, 1, 2, 3), signal="361")
    with Server(Script([hero(), car(2, 30, rates=(5, 0, 0, 0, 9, 0)), light])) as server:
        isolated(_read_late_and_fail, server.port, tmp_path)
        history = server.history()
    scene, _ = result(tmp_path)
    assert scene.source_frame.tolist() == list(history)
    assert worst_error_m(scene, history) < 0.01
    states = (["yellow", "green", "off", "red"] * 3)[:10]
    assert scene.lights.state.tolist() == states
    assert set(scene.lights.signal) == {"361"}
    np.testing.assert_allclose(scene.lights.position[0], [30, -4, 0])


def _follow(port, count):
    client, ticker = client_of(port), client_of(port).get_world()

    def tick():
        for _ in range(count):
            ticker.tick()

    with bridge.attach(client) as hook:
        thread = threading.Thread(target=tick)
        thread.start()
        frames = [hook.read().source_frame for _ in range(count)]
        thread.join()
    return frames


def test_no_tick_is_missed_when_another_client_ticks_flat_out():
    with Server(Script([hero(), *(car(i, 10 * i) for i in range(2, 201))], step_s=0.01)) as server:
        assert isolated(_follow, server.port, 300) == list(range(FIRST_FRAME + 1, FIRST_FRAME + 301))


def _blocks_gained(port, out):
    client, counts = client_of(port), []
    world = client.get_world()
    with bridge.attach(client, out) as hook:
        for _ in range(2):
            for _ in range(1000):
                hook.read(world.tick())
            gc.collect()
            counts.append(sys.getallocatedblocks())
    return counts[1] - counts[0]


def test_nothing_is_kept_from_tick_to_tick_while_actors_come_and_go(tmp_path):
    passing = [car(i, 50, born=i, dies=i + 7) for i in range(2, 2000, 2)]
    with Server(Script([hero(rates=ORIGIN), *passing])) as server:
        assert isolated(_blocks_gained, server.port, tmp_path) < 250


def _fall_behind(port):
    feed.MAX_UNREAD_TICKS = 5
    client = client_of(port)
    world = client.get_world()
    with bridge.attach(client) as hook:
        frames = [world.tick() for _ in range(8)]
        assert [hook.read().source_frame for _ in range(5)] == frames[:5]
        with pytest.raises(bridge.SimulatorError, match="more than 5 ticks ahead"):
            hook.read()


def test_a_reader_that_falls_too_far_behind_is_told():
    with Server(Script([hero()])) as server:
        isolated(_fall_behind, server.port)


def _miss_an_actor(port):
    client = client_of(port)
    world = client.get_world()
    with bridge.attach(client) as hook:
        frames = [world.tick() for _ in range(6)]
        hook.read(frames[-1])
    return hook.origin.notes


def test_what_could_not_be_seen_is_noted():
    with Server(Script([hero(), car(2, 30, born=2, dies=4)])) as server:
        (note,) = isolated(_miss_an_actor, server.port)
    assert note == "An actor was gone before CARLA could describe it, and is left out (id 2)."


def _tick_without_hero(port):
    client = client_of(port)
    world = client.get_world()
    with bridge.attach(client) as hook, pytest.raises(bridge.InputError, match=r"model3 \(id 2\)"):
        hook.read(world.tick())
    with bridge.attach(client, ego=2) as hook:
        return hook.read(world.tick()).boxes.is_ego.tolist()


def test_without_a_hero_the_error_lists_who_could_be_the_ego():
    with Server(Script([car(2, 30)])) as server:
        assert isolated(_tick_without_hero, server.port) == [True]
