"""What a batch finds, what it writes, and what it does again."""

import json
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest

import bridge
import generator
from bridge.batch.local import LocalPool
from bridge.batch.runner import Runner
from generator.settings import DRAFT_FOLDER
from tests.bridge.batch.support import jobs_in, one_of, results_in, scenario, simreal, speeds, variation
from tests.bridge.sources.builders import tag, vehicle
from tests.carla_server import Script, Server
from tests.carla_server.script import STRAIGHT_ROAD


def speed_in(folder):
    scene = bridge.load(folder)
    return round((scene.ego.position[1, 0] - scene.ego.position[0, 0]) * scene.fps, 6)


def redone(*arguments, **options):
    report = bridge.run_batch(*arguments, jobs=1, **options)
    assert report["counts"]["done"] == len(report["jobs"]), report
    return [job["folder"] for job in report["jobs"] if not job["reused"]]


def with_catalog(folder):
    (folder / "catalogs").mkdir(parents=True)
    catalog = tag("OpenSCENARIO", tag("FileHeader", revMajor=1, revMinor=2), tag("Catalog", vehicle(), name="Cars"))
    (folder / "catalogs" / "cars.xosc").write_text(catalog)
    head = tag("CatalogLocations/VehicleCatalog/Directory", path="catalogs")
    return scenario(
        folder, "listed", head=head, bodies={"Ego": tag("CatalogReference", catalogName="Cars", entryName="car")}
    )


def test_a_folder_is_searched_and_one_bad_file_stops_nothing(tmp_path, capsys):
    root, out = tmp_path / "my [scenarios]", tmp_path / "my [scenarios]" / "out"
    for place, name, speed in (("a", "drive", 1), ("b", "Drive", 2), ("b/c", "drive", 3), ("d", "-\x1b[2J 雨", 4)):
        scenario(root / place, name, speed)
    with_catalog(root / "e")
    (root / "broken.XOSC").write_text("<OpenSCENARIO>\n<FileHeader>")
    (root / "server.log").write_text("started")
    (root / "._drive.xosc").write_bytes(b"\0\5\26\7")
    (root / "b" / "loop").symlink_to(root)
    bridge.convert(root / "a" / "drive.xosc", root / "shown")
    for _ in range(2):
        assert simreal("batch", "convert", root, root / "a" / "drive.xosc", "-o", out, "--jobs", 1) == 2

    jobs = jobs_in(out)
    expected = {"drive": 1, "Drive-2": 2, "drive-3": 3, "__2J_雨": 4, "listed": 10}
    assert {name: speed_in(out / name) for name in jobs if name != "broken"} == expected
    assert jobs["broken"]["status"] == "failed"
    assert "broken.XOSC: line 2: not valid XML" in jobs["broken"]["cause"]
    report = json.loads((out / "batch.json").read_text())
    assert (report["format_version"], report["counts"]) == (1, {"done": 5, "failed": 1, "pending": 0})
    assert set(report["skipped"]) == {str(root / name) for name in ("e/catalogs/cars.xosc", "server.log", "shown")}
    lines = capsys.readouterr().out.splitlines()
    assert lines[-2].split(maxsplit=2) == ["broken", "failed", jobs["broken"]["cause"]]
    assert lines[-1].startswith("6 jobs: 0 done, 5 up to date, 1 failed; 3 skipped")


def test_globs_names_logs_and_the_results_of_another_batch(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario(tmp_path / "a" / "b")
    logs = samples / "data/carla_logs/scenario_runner/2021"
    town = tmp_path / "a" / "b" / "map.xodr"
    report = bridge.run_batch(
        "convert", ["**/*.xosc", logs, "none*", "gone.xosc"], "out", seconds=0.2, map=town, jobs=1
    )
    assert [(job["folder"], job["status"]) for job in report["jobs"]] == [
        ("drive", "done"),
        ("DistanceBetweenVehicles", "done"),
        ("none_", "failed"),
        ("gone", "failed"),
    ]
    assert report == json.loads((tmp_path / "out" / "batch.json").read_text())
    assert redone("convert", ["out", "cut_in"], "again", seconds=0.1) == ["DistanceBetweenVehicles", "drive", "cut_in"]


def test_cases_are_crossed_with_weathers_and_rigs_and_equal_single_jobs(tmp_path):
    source, out = speeds(tmp_path, 5, 7), tmp_path / "out"
    lists = ["--weather", "night,rain", "--weather", "fog", "--weather", "Fog", "--rig", "front", "--rig", "waymo"]
    assert simreal("batch", "convert", source, *lists, "-o", out, "--jobs", 2) == 0
    assert len(jobs_in(out)) == 8
    for case, speed in ((1, 5), (2, 7)):
        for weather in ("night,rain", "fog"):
            for rig in ("front", "waymo"):
                alone = tmp_path / "alone" / f"speeds_case-00{case}_{weather.replace(',', '+')}_{rig}"
                bridge.convert(tmp_path / "drive.xosc", alone, parameters={"Speed": speed}, weather=weather, rig=rig)
                assert speed_in(out / alone.name) == speed
    assert results_in(out) == results_in(tmp_path / "alone")
    assert redone("convert", [source], tmp_path / "pinned", parameters={"Speed": 9}) == ["speeds_case-001"]
    assert speed_in(tmp_path / "pinned" / "speeds_case-001") == 9


def test_only_what_has_changed_is_redone(tmp_path):
    root, out = tmp_path / "in", tmp_path / "out"
    plain, listed = scenario(root / "m"), with_catalog(root / "n")
    rig = tmp_path / "rig.yaml"
    rig.write_text("cameras: [{name: a, width: 160, height: 90, fov_deg: 60, position: [0, 0, 1.5]}]")

    def again(**options):
        return redone("convert", [root], out, rigs=[rig], **options)

    def edit(path, old, new):
        path.write_text(path.read_text().replace(old, new))

    both = ["drive_rig", "listed_rig"]
    assert again() == both
    plain.touch()
    assert again(ego_driver="none", port=1) == []
    edit(listed.parent / "catalogs" / "cars.xosc", 'length="4"', 'length="5"')
    assert again() == ["listed_rig"]
    assert bridge.load(out / "listed_rig").boxes.size[0, 0] == 5
    edit(plain.parent / "map.xodr", 'length="1000"', 'length="900"')
    (out / "drive_rig" / "notes.txt").write_text("mine")
    scenario(root / "a", speed=3)
    assert again() == ["drive_rig-2", "drive_rig"], "a newcomer of the same name takes no one's folder"
    assert (out / "drive_rig" / "notes.txt").read_text() == "mine"
    (out / "drive_rig" / "scene" / "map.parquet").unlink()
    (out / "listed_rig" / "run.json").unlink()
    (out / "batch.json").write_text('{"format_ver')
    assert again() == both
    shutil.rmtree(root / "a")
    edit(rig, "60", "70")
    assert again() == both
    assert again(seconds=0.5) == both
    assert again(seconds=0.5, overwrite=True) == both
    assert json.loads((out / "batch.json").read_text())["other_results"] == ["drive_rig-2"]

    before = results_in(out)
    edit(plain, "</Entities>", "")
    assert bridge.run_batch("convert", [root], out, rigs=[rig], seconds=0.5)["counts"]["failed"] == 1
    assert results_in(out) == before


def test_more_cases_leave_the_finished_ones(tmp_path):
    assert len(redone("convert", [speeds(tmp_path, 1, 2)], tmp_path / "out")) == 2
    assert redone("convert", [speeds(tmp_path, 1, 5, 3)], tmp_path / "out") == ["speeds_case-002", "speeds_case-003"]


def test_a_result_stored_in_format_1_is_recognised(tmp_path):
    source, folder = scenario(tmp_path), tmp_path / "out" / "renamed"
    run = bridge.convert(source, folder, seconds=0.5)
    settings = {"seconds": 0.5, "played": str(source), "parameters": {}, "files": []}
    run["batch"] = {"format_version": 1, "job": {"source": str(source)}, "settings": settings, "entries": ["scene"]}
    (folder / "run.json").write_text(json.dumps(run, default=str))
    (folder.parent / "batch.json").write_text('{"format_version": 1, "simreal": "0.1.0", "jobs": []}')
    assert redone("convert", [source], folder.parent, seconds=0.5) == []


def test_video_does_not_depend_on_the_worker_and_follows_the_weights(tmp_path, monkeypatch):
    model = shutil.copytree(DRAFT_FOLDER, tmp_path / "model")
    source, options = scenario(tmp_path), {"model": model, "rigs": ["front"], "seconds": 0.2}
    assert len(redone("render", [source], tmp_path / "a", weathers=["night", "fog"], seeds=[1, 2], **options)) == 4
    quick = ["--model", model, "--rig", "front", "--seconds", 0.2, "--weather", "fog"]
    assert simreal("batch", "render", source, *quick, "--seed", 2, "--seed", 1, "--jobs", 2, "-o", tmp_path / "b") == 0
    a, b = results_in(tmp_path / "a"), results_in(tmp_path / "b")
    assert b.items() < a.items()
    assert len({video for path, video in a.items() if path.name == "surround.mp4"}) == 4

    one = {"weathers": ["fog"], "seeds": [2], **options}
    assert redone("render", [source], tmp_path / "a", **one) == []
    (model / "denoiser.safetensors").write_bytes(b"other weights")
    monkeypatch.setattr(LocalPool, "start", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        bridge.run_batch("render", [source], tmp_path / "a", **one)
    assert jobs_in(tmp_path / "a")["drive_fog_front_seed-2"]["status"] == "pending"
    assert results_in(tmp_path / "a") == a


def test_a_worker_loads_its_model_once(tmp_path, monkeypatch):
    loads, load = [], generator.load
    monkeypatch.setattr(generator, "load", lambda *arguments: loads.append(arguments) or load(*arguments))
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    runner = Runner()
    setup = {"command": "render", "options": {"seconds": 0.1, "rig": "front"}, "model": "draft", "device": "cpu"}
    assert runner.handle(setup) == {}
    assert runner.handle({"source": "cut_in", "out": str(tmp_path / "a")}) == {}
    assert runner.handle({"source": "absent", "out": str(tmp_path / "b")})["fault"] == "input"
    assert runner.handle({"source": "cut_in", "out": str(tmp_path / "c")}) == {}
    assert loads == [("draft", "cpu")]


def test_carla_plays_the_cases_one_at_a_time(tmp_path, capsys):
    script, out = Script([], [], towns={"Straight": STRAIGHT_ROAD}, synchronous=False, step_s=None), tmp_path / "out"
    with Server(script) as server:
        carla = ["--sim", "carla", "--port", server.port, "--timeout", 60]
        assert simreal("batch", "convert", speeds(tmp_path, 5, 7), *carla, "--jobs", 2, "-o", out) == 0
        assert server.state()["actors"] == []
    assert "--jobs 2 is cut to 1" in capsys.readouterr().err
    assert [speed_in(out / name) for name in jobs_in(out)] == pytest.approx([5, 7], abs=0.01)


def too_many(folder):
    axes = tag("Deterministic", one_of("Speed", *range(300)), one_of("Other", *range(300)))
    return [variation(folder / "many.xosc", scenario(folder).name, axes), "--rig", "front", "--rig", "av2"]


REFUSALS = {
    "'hail'": lambda d: ["cut_in", "--weather", "rain", "--weather", "hail"],
    "'kitti'": lambda d: ["cut_in", "--rig", "kitti"],
    "--jobs: must be from 1": lambda d: ["cut_in", "--jobs", 0],
    "--job-timeout: must be": lambda d: ["cut_in", "--job-timeout", "nan"],
    "seconds must be": lambda d: ["cut_in", "--seconds", -1],
    "gone.xodr: no such file": lambda d: ["cut_in", "--map", d / "gone.xodr"],
    "gone.xosc: no such file": lambda d: [d / "gone.xosc"],
    "no scenario or CARLA log": lambda d: [d],
    "is not NAME=VALUE": lambda d: ["cut_in", "--set", "Speed"],
    "neither auto nor HOST:PORT": lambda d: ["cut_in", "--ray", "local"],
    "more jobs than the limit of 100000": too_many,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, capsys, cause):
    assert simreal("batch", "convert", *REFUSALS[cause](tmp_path), "-o", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("notes.txt", "", "holds files but no batch.json"),
        ("batch.json", '{"jobs": []}', "holds files but no batch.json"),
        ("batch.json", '{"format_version": 2, "simreal": "9.0"}', "simreal 9.0 wrote it in format 2"),
    ],
)
def test_a_folder_of_other_files_is_left_alone(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(bridge.InputError, match=cause):
        bridge.run_batch("convert", ["cut_in"], tmp_path, overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, text)]


def test_neither_the_batch_nor_its_workers_load_torch_or_carla(tmp_path):
    for name in ("torch", "carla", "ray"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(7)")
    for command in (["batch", "convert", "cut_in", "--seconds", "0.1", "-o", "out"], ["check", "cut_in"]):
        assert subprocess.run([sys.executable, "-m", "bridge", *command], cwd=tmp_path, check=False).returncode == 0
