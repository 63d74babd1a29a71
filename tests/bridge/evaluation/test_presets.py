import json
from types import SimpleNamespace

import numpy as np
import pytest

import generator
from bridge.cli import main
from bridge.evaluation.adherence import Judge, read_judge_config
from bridge.evaluation.presets import evaluate_presets
from bridge.scene.folder import write_scene
from generator.evaluation.detections import Detections
from generator.settings import find_model
from tests.bridge.builders import box, scene_of


@pytest.fixture
def scene(tmp_path):
    write_scene(scene_of([box(10, 0, frame=frame) for frame in range(4)], frames=4), tmp_path / "scene")
    return tmp_path / "scene"


def test_figures_worked_out_by_hand(scene, monkeypatch):
    def load(name, preset, accelerate):
        def stream(projector, seed, progress):
            """`fast` is 51 levels brighter in one frame of the four."""
            for frame in range(len(projector)):
                yield np.full((1, 1, *config.size[::-1], 3), seed + 51 * (preset == "fast" and frame == 2), np.uint8)

        config, denoiser = find_model(name), SimpleNamespace(device="cpu")
        known = {"preset": preset, "accelerate": accelerate}
        return SimpleNamespace(config=config, size=config.size, denoiser=denoiser, stream=stream, **known)

    def car_if_dark(pictures):
        boxes, names = np.array([[0.39, 0.5, 0.61, 0.83]]), np.array(["car"], object)
        return [Detections(boxes, np.array([float(picture.mean() < 120)]), names) for picture in pictures]

    monkeypatch.setattr(generator, "load", load)
    judge = Judge(read_judge_config(), car_if_dark)
    result = evaluate_presets(scene, model="draft", seed=100, accelerate=["fp8"], detector=judge)
    assert (result["worst_frame_psnr_db"], result["psnr_db"]) == pytest.approx((10 * np.log10(25), 20))
    runs = result["presets"]
    assert [(run["adherence"]["recall"], run["accelerate"]) for run in runs.values()] == [(1, []), (0.75, ["fp8"])]


def test_the_command_with_the_draft_model(scene, capsys):
    out = scene.parent / "presets.json"
    assert main(["eval", "presets", str(scene), "--model", "draft", "--seconds", "0.15", "-o", str(out)]) == 0
    result = json.loads(out.read_text())
    exact, fast = result["presets"].values()
    assert exact["sampling"] == find_model("draft").sampling.model_dump(mode="json")
    assert fast["sampling"] != exact["sampling"]
    assert 15 < result["worst_frame_psnr_db"] <= result["psnr_db"] < 80
    assert f"PSNR {result['psnr_db']:.1f} dB" in capsys.readouterr().out
