"""Runs the real client in processes of its own, and measures boxes with the client's own geometry."""

import json
import multiprocessing
import subprocess
import sys
import threading
import traceback

import carla
import numpy as np

from bridge.scene.folder import read_scene
from tests.carla_server import Actor

LIMIT_S = 60
MIRROR = np.array([1, -1, 1])
CAR = {"base_type": "car"}

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "bridge.jobs.record", "bridge.loading", "pytest"])


def hero(**more):
    """Climbs, turns and leans, so that no angle can be mistaken for another."""
    box = ((0.3, 0.1, 0.72), (2.45, 1.06, 0.75), (0, 0, 0))
    fields = {"pose": (10, 2, 0.2, 20, 35, 25), "rates": (8, 1, 0.1, -3, 15, 4), "box": box} | more
    return Actor(1, "vehicle.lincoln.mkz_2020", attributes={"role_name": "hero", **CAR}, **fields)


def car(actor_id, x, y=0.0, z=0.0, **more):
    return Actor(actor_id, "vehicle.tesla.model3", (x, y, z, 0, 0, 0), **{"attributes": CAR} | more)


def camera(actor_id, role="front", mount=(1.5, 0, 1.6, 0, 0, 0), parent=1, lens=None, **more):
    attributes = {"role_name": role, "image_size_x": "64", "image_size_y": "32", "fov": "90", **(lens or {})}
    return Actor(actor_id, "sensor.camera.rgb", mount, attributes=attributes, parent=parent, **more)


def client_of(port, timeout_s=20.0):
    client = carla.Client("127.0.0.1", port)
    client.set_timeout(timeout_s)
    return client


def _report(pipe, function, arguments):
    try:
        pipe.send((None, function(*arguments)))
    except BaseException:
        pipe.send((traceback.format_exc(), None))


def isolated(function, *arguments):
    """The function's result, from a process that may crash or hang without taking the tests with it."""
    ours, theirs = _processes.Pipe()
    process = _processes.Process(target=_report, args=(theirs, function, arguments))
    process.start()
    theirs.close()
    try:
        assert ours.poll(LIMIT_S), "the client hung"
        failure, result = ours.recv()
        assert failure is None, failure
        process.join(LIMIT_S)
        assert process.exitcode == 0
    finally:
        process.kill()
    return result


class Command:
    """The `simreal` command, running. A context manager."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "bridge", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.output = ""
        self._watchdog = threading.Timer(LIMIT_S, self.process.kill)
        self._watchdog.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._watchdog.cancel()
        self.process.kill()
        self.process.stdout.close()
        self.process.wait()

    def await_line(self, text):
        while text not in self.output:
            line = self.process.stdout.readline()
            assert line, f"it ended without saying {text!r}:\n{self.output}"
            self.output += line

    def finish(self):
        """The exit status."""
        self.output += self.process.stdout.read()
        assert "Traceback" not in self.output, self.output
        return self.process.wait()


def recorder(port, out, *options):
    """A later `--timeout` overrides this one, which leaves room for a loaded machine."""
    return Command("record", "-o", out, "--port", port, "--timeout", 20, *options)


def record(port, out, *options):
    """The exit status and all that was printed."""
    with recorder(port, out, *options) as command:
        return command.finish(), command.output


def result(out):
    """The scene and `run.json`, with nothing unfinished beside them."""
    assert not list(out.glob(".*"))
    return read_scene(out / "scene"), json.loads((out / "run.json").read_text())


def transform(pose):
    return carla.Transform(carla.Location(*pose[:3]), carla.Rotation(*pose[3:]))


def vertices(box, actor_transform):
    """[8, 3] in our axes and in the order of `Boxes.corners`, which counts left where CARLA counts right."""
    points = np.array([(point.x, point.y, point.z) for point in box.get_world_vertices(actor_transform)])
    return points[[2, 3, 0, 1, 6, 7, 4, 5]] * MIRROR


def true_corners(pose, box):
    made = carla.BoundingBox(carla.Location(*box[0]), carla.Vector3D(*box[1]))
    made.rotation = carla.Rotation(*box[2])
    return vertices(made, transform(pose))


def worst_error_m(scene, history):
    """Over every corner of every actor in every frame, against what the server sent for that frame's number."""
    errors = []
    for frame, number in enumerate(scene.source_frame.tolist()):
        boxes, (time_s, actors) = scene.boxes.at(frame), history[number]
        assert abs(time_s - history[scene.source_frame[0]][0] - scene.time_s[frame]) < 1e-4
        pairs = zip(boxes.track, boxes.corners(), strict=True)
        errors += [np.abs(ours - true_corners(*actors[int(track)])).max() for track, ours in pairs if track.isdigit()]
    return max(errors)
