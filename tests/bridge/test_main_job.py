"""`simreal render` and `convert`, as a user runs them."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import bridge
import generator
from bridge.cli import main
from bridge.scene.folder import write_scene
from tests.bridge.builders import box, scene_of, straight_road
from tests.generator.goldens import write_golden_model

LIBRARY = Path(__file__).parents[2] / "scenarios"
ALKS = "data/openscenario/alks/alks_scenario_4_4_1_cut_in_no_collision_template.xosc"
CAMERAS = ["CAM_FRONT_LEFT", "CAM_FRONT", "CAM_FRONT_RIGHT", "CAM_BACK_RIGHT", "CAM_BACK", "CAM_BACK_LEFT"]
QUICK = ["--model", "draft", "--rig", "front", "--seconds", "0.3"]


def simreal(*arguments):
    return main([str(argument) for argument in arguments])


def frames_of(path):
    """RGB, decoded by OpenCV, which has no part in writing them."""
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read())[0]:
        frames.append(frame[1][..., ::-1])
    return np.array(frames, dtype=float)


def digest(folder):
    return {p.relative_to(folder): hashlib.sha256(p.read_bytes()).digest() for p in folder.rglob("*") if p.is_file()}


def test_a_public_scenario_becomes_labelled_video(samples, tmp_path, capsys):
    out = tmp_path / "my out"
    assert simreal("render", samples / ALKS, "--seconds", 0.7, "--model", "draft", "-o", out) == 0
    assert "not realistic" in capsys.readouterr().err
    views = [frames_of(out / "video" / f"{camera}.mp4") for camera in CAMERAS]
    assert {view.shape for view in views} == {(7, 128, 224, 3)}
    surround = frames_of(out / "surround.mp4")
    for view, (row, column) in zip(views, [(0, 0), (0, 1), (0, 2), (1, 2), (1, 1), (1, 0)], strict=True):
        assert np.abs(surround[:, 128 * row :, 224 * column :][:, :128, :224] - view).mean() < 3
    data = (out / "surround.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert data[data.index(b"avcC") + 5] in (66, 77, 100), "an H.264 profile that browsers play"

    run = json.loads((out / "run.json").read_text())
    assert (run["model"], run["seed"], run["ego"], run["frames"]) == ("draft", 0, "Ego", 7)
    assert "not realistic" in run["model_note"]
    assert run["inputs"][str(samples / ALKS)] == "sha256:" + hashlib.sha256((samples / ALKS).read_bytes()).hexdigest()
    assert run["prompts"]["CAM_FRONT"][0]["text"].startswith("daytime. clear sky. highway.")
    assert set(pq.read_table(out / "scene" / "boxes.parquet")["name"].to_pylist()) == {"Ego", "CutInVehicle"}


@pytest.mark.parity
@pytest.mark.parametrize("variant", ["unimlvg", "ctsd35"])
def test_render_runs_through_the_golden_checkpoint(samples, tmp_path, variant):
    model = write_golden_model(samples, variant, tmp_path)
    assert simreal("render", samples / ALKS, "--seconds", 0.6, "--model", model, "-o", tmp_path / "out") == 0
    loaded = generator.load(model)
    expected = loaded.generate(bridge.project(bridge.load(samples / ALKS, seconds=0.6), loaded.size))
    stored = frames_of(tmp_path / "out" / "video" / "CAM_BACK.mp4").mean(axis=-1)
    errors = [np.abs(stored - expected[:, view].mean(axis=-1)).mean() for view in range(6)]
    assert np.argmin(errors) == CAMERAS.index("CAM_BACK")


def test_one_seed_gives_the_same_video_twice(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert simreal("render", "cut_in", *QUICK, "--seed", seed, "-o", tmp_path / name) == 0
    a, b, c = (digest(tmp_path / name / "video") for name in "abc")
    assert a == b != c


def test_reference_frames_start_the_video_and_a_video_is_restyled(tmp_path):
    (tmp_path / "real").mkdir()
    Image.new("RGB", (1600, 900), (200, 40, 120)).save(tmp_path / "real" / "cam_front.PNG")
    assert simreal("render", "cut_in", *QUICK, "--reference", tmp_path / "real", "-o", tmp_path / "a") == 0
    frames = frames_of(tmp_path / "a" / "video" / "CAM_FRONT.mp4")
    assert len(frames) == 3
    np.testing.assert_allclose(frames[0].mean(axis=(0, 1)), (200, 40, 120), atol=4)

    night = ["--rig", "front", "--seconds", 0.3, "--fps", 20, "--weather", "night"]
    assert simreal("convert", "cut_in", *night, "--to", "preview", "-o", tmp_path / "night") == 0
    brightness = []
    for strength in (0.05, 1):
        restyle = ["--video", tmp_path / "night", "--strength", strength, "--overwrite"]
        assert simreal("render", "cut_in", *QUICK, *restyle, "-o", tmp_path / "b") == 0
        brightness.append(frames_of(tmp_path / "b" / "video" / "CAM_FRONT.mp4").mean())
    assert brightness[0] < 0.6 * brightness[1]


def test_render_says_what_the_model_cannot_be_told(tmp_path):
    write_scene(scene_of([box(9, 0, category="other", track="cone")]), tmp_path / "scene")
    (tmp_path / "rig.yaml").write_text(
        "cameras: [{name: a, width: 160, height: 90, fov_deg: 130, position: [0, 0, 1.5]}]"
    )
    run = bridge.render(tmp_path / "scene", tmp_path / "out", model="draft", rig=tmp_path / "rig.yaml", prompt="Oslo")
    for warning, words in zip(run["warnings"], ["field of view", "no class for cone", "only the words"], strict=True):
        assert words in warning
    assert str(tmp_path / "rig.yaml") in run["inputs"]


def test_preview_and_conditions_files(tmp_path):
    wall = box(12.72, 0, size=(2, 2, 2), category="trailer", track="wall")
    write_scene(scene_of([wall], straight_road()), tmp_path / "scene")
    out = tmp_path / "out"
    assert simreal("convert", tmp_path / "scene", "--to", "preview", "-o", out) == 0
    depth, instance = (np.array(Image.open(out / kind / "CAM_FRONT" / "000000.png")) for kind in ("depth", "instance"))
    assert (depth[128, 224], depth[0, 224]) == (1000, 0)
    assert json.loads((out / "instances.json").read_text()) == {str(instance[128, 224]): "wall"}

    assert simreal("convert", out, "--to", "conditions", "-o", out, "--overwrite") == 0
    assert {"conditions", "video", "depth", "scene"} <= {path.name for path in out.iterdir()}
    layout = bridge.project(bridge.load(tmp_path / "scene")).layout[0, 0].transpose(1, 2, 0)
    stored = [np.array(Image.open(out / "conditions" / kind / "CAM_FRONT" / "000000.png")) for kind in ("boxes", "map")]
    np.testing.assert_array_equal(np.concatenate(stored, axis=-1), layout)


def edited_scenario(folder, old, new):
    shutil.copytree(LIBRARY / "maps", folder / "maps")
    text = (LIBRARY / "cut_in.xosc").read_text()
    assert old in text
    (folder / "bad.xosc").write_text(text.replace(old, new, 1))
    return [folder / "bad.xosc"]


def written(path, text):
    path.write_text(text)
    return path


def nan_scene(folder):
    scene = scene_of(frames=2)
    scene.ego.position[1, 0] = np.nan
    write_scene(scene, folder / "scene")
    return [folder / "scene"]


BOMB = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
BOMB = f'<!DOCTYPE OpenSCENARIO [<!ENTITY e0 "ha">{BOMB}]><OpenSCENARIO><FileHeader author="&e11;"/></OpenSCENARIO>'
BAD_INPUTS = {
    "no such": lambda d: [d / "absent.xosc"],
    "gone": lambda d: edited_scenario(d, 'filepath="maps/', 'filepath="maps/gone'),
    "bad.xosc: line": lambda d: edited_scenario(d, "</Entities>", "</Entitie>"),
    "entit": lambda d: [written(d / "bomb.xosc", BOMB)],
    "'kitti'": lambda d: ["cut_in", "--rig", "kitti"],
    "rig.yaml: lens: unknown key": lambda d: ["cut_in", "--rig", written(d / "rig.yaml", "lens: 1")],
    "m.yaml: step: unknown key": lambda d: ["cut_in", "--model", written(d / "m.yaml", "extends: draft\nstep: 1")],
    "'hail'": lambda d: ["cut_in", "--weather", "night,hail"],
    "ego.parquet: row 1: x is nan": nan_scene,
    "seconds must be": lambda d: ["cut_in", "--seconds", "nan"],
    "--seed": lambda d: ["cut_in", "--seed", "-1"],
    "exactly one CAM_FRONT_LEFT.png": lambda d: ["cut_in", "--reference", d],
    "cannot be read as a video": lambda d: ["cut_in", *QUICK, "--video", written(d / "CAM_FRONT.mp4", "x").parent],
    "cannot be written": lambda d: ["cut_in", "-o", written(d / "file", "") / "out"],
    "Not a directory": lambda d: ["cut_in", "-o", written(d / "file", "")],
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_input_is_one_line_and_leaves_the_earlier_result(tmp_path, capsys, cause):
    out = tmp_path / "out"
    bridge.convert("cut_in", out, seconds=0.1)
    before = digest(out)
    assert simreal("render", "--model", "draft", "-o", out, "--overwrite", *BAD_INPUTS[cause](tmp_path)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert cause in line
    assert digest(out) == before


def test_a_result_is_replaced_only_with_overwrite(tmp_path, capsys):
    assert simreal("convert", "cut_in", "--seconds", 1, "-o", tmp_path) == 0
    assert simreal("convert", "cut_in", "--seconds", 2, "-o", tmp_path) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert bridge.load(tmp_path).frames == 10
    assert simreal("convert", "cut_in", "--seconds", 2, "-o", tmp_path, "--overwrite") == 0
    assert (bridge.load(tmp_path).frames, bridge.load(tmp_path, fps=5, seconds=1).frames) == (20, 5)


def test_an_interrupt_in_compiled_code_is_no_crash(tmp_path, monkeypatch, capsys):
    def interrupted(*arguments, **keywords):
        raise SystemError("CPUDispatcher returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("bridge.projection.preview.renderer.rasterise", interrupted)
    assert simreal("convert", "cut_in", "--seconds", 0.1, "--to", "preview", "-o", tmp_path / "out") == 1
    assert capsys.readouterr().err.endswith("error: interrupted\n")
    assert not any(tmp_path.iterdir())


def test_a_terminated_job_leaves_the_earlier_result(tmp_path):
    bridge.convert("cut_in", tmp_path, seconds=0.1)
    before = digest(tmp_path)
    command = [sys.executable, "-m", "bridge", "convert", "cut_in", "--to", "preview", "--fps", "100", "--overwrite"]
    with subprocess.Popen([*command, "-o", tmp_path], stderr=subprocess.PIPE) as job:
        seen = b""
        while b"frame/s]" not in seen.partition(b"?frame/s]")[2]:
            seen += (chunk := job.stderr.read1())
            assert chunk, seen
        job.send_signal(signal.SIGTERM)
        assert b"error: interrupted" in job.communicate(timeout=60)[1]
    assert job.returncode == 1
    assert digest(tmp_path) == before


def test_convert_loads_neither_torch_nor_carla(tmp_path):
    script = (
        "import sys, bridge.cli\n"
        "assert bridge.cli.main(['--help']) == 0 and 'numpy' not in sys.modules\n"
        "assert bridge.cli.main(['convert', 'cut_in', '--seconds', '0.1', '--to', 'preview', '-o', 'out']) == 0\n"
        "assert not {'torch', 'carla'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
