"""The settings file, and the networks that it names: DETR itself, and tiny ones in a folder."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import DetrConfig, SegformerConfig, SegformerForSemanticSegmentation

from bridge.evaluation.adherence import evaluate_adherence, load_judge, read_judge_config
from bridge.evaluation.adherence.config import SegmenterConfig
from bridge.evaluation.adherence.judge import load_segmenter
from generator.errors import InputError
from generator.evaluation import perception
from generator.evaluation.detections import iou
from tests.bridge.evaluation.adherence.edits import MODEL_SIZE, donors, erased, free_place, pasted, real_shots


@pytest.fixture(scope="module")
def detr(detr_weights):
    return load_judge()


def test_real_pictures_agree_with_their_labels(samples, detr):
    result = evaluate_adherence(samples / "data/nuscenes_lidar", detector=detr)
    assert (result["pictures"], result["size"], result["flagged"]) == (6, [1600, 900], False)
    assert result["overall"]["labels"] >= 10 and result["score"] > 0.75


@pytest.mark.parametrize("source", ["nuScenes Boston", "Waymo"])
def test_an_erased_car_is_missed_and_a_pasted_one_invented(samples, detr, source):
    config, shots = detr.config, real_shots(samples, source, MODEL_SIZE)
    shot, car, _ = donors(shots, config)[0]
    labels = shot.labels(config)
    assert labels.track[car] not in [failure.track for failure in shot.failures(detr)]
    failures = replace(shot, pixels=erased(shot, labels.box[car])).failures(detr)
    assert (labels.track[car], "missed") in [(failure.track, failure.kind) for failure in failures]

    # From a full-size picture, to stay sharp; Waymo's only whole vehicles are far lorries behind a fence.
    donor, _, box = donors(real_shots(samples, "nuScenes Boston"), config)[0]
    target, place = next((one, at) for one in shots if (at := free_place(one, donor, box, 10, config)) is not None)
    for pixels, expected in ((target.pixels, 0), (pasted(target, place, donor, box), 1)):
        found = [one.box for one in replace(target, pixels=pixels).failures(detr) if one.kind == "invented"]
        assert (iou(np.reshape(found, (-1, 4)) / (MODEL_SIZE * 2), place[None]) > 0.5).sum() == expected


@pytest.fixture
def segformer(tmp_path):
    """It finds its class 1 everywhere."""
    sizes = {"hidden_sizes": [4], "depths": [1], "sr_ratios": [1], "patch_sizes": [7], "strides": [4]}
    sizes |= {"num_encoder_blocks": 1, "num_attention_heads": [1], "mlp_ratios": [1], "decoder_hidden_size": 4}
    network = SegformerForSemanticSegmentation(SegformerConfig(id2label={0: "Road", 1: "car", 2: "sky"}, **sizes))
    network.decode_head.classifier.bias.data[1] = 100
    network.save_pretrained(folder := tmp_path / "my model")
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_processor_type": "SegformerImageProcessor"}))
    return folder


def test_a_segmenter_in_a_folder_beside_the_file(segformer):
    (file := segformer.parent / "mine.yaml").write_text("every: 5\nsegmenter: {model: my model, vehicle: [CAR]}")
    config = read_judge_config(file)
    assert (config.every, config.groups) == (5, read_judge_config("DETR").groups)
    found = load_segmenter(config.segmenter)(np.zeros((3, 32, 64, 3), np.uint8), (20, 10))
    assert found.shape == (3, 2, 10, 20) and not found[:, 0].any() and found[:, 1].all()
    with pytest.raises(InputError, match=r"has no class 'truck'; the nearest of its 3 are"):
        load_segmenter(SegmenterConfig(model=str(segformer)))


def test_pickled_weights_and_other_models_are_refused(segformer):
    with pytest.raises(InputError, match="is not an object detector"):
        perception.Detector(str(segformer))
    weights = SegformerForSemanticSegmentation.from_pretrained(segformer).state_dict()
    torch.save(weights, segformer / "pytorch_model.bin")
    (segformer / "model.safetensors").unlink()
    with pytest.raises(InputError, match="is not a semantic segmenter with safetensors weights"):
        perception.Segmenter(str(segformer))


def test_code_in_a_models_folder_is_not_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(InputError, match="custom code"):
        perception.Detector(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_a_timm_backbone_names_the_extra(tmp_path, monkeypatch):
    DetrConfig(backbone_config={"model_type": "timm_backbone", "backbone": "convnext_tiny"}).save_pretrained(tmp_path)
    monkeypatch.setattr(perception, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[verify\]'"):
        perception.Detector(str(tmp_path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected keys with values"),
        ("match_iuo: 0.5", "did you mean 'match_iou'"),
        ("min_height: 20", "min_height: Input should be less than or equal to 1"),
        ("groups: {a: {categories: [van], classes: [car]}}", "groups.a.categories.0"),
        ("groups: {a: {categories: [car], classes: [car]}, b: {categories: [bus], classes: [Car]}}", "'car' stands"),
    ],
)
def test_bad_settings(tmp_path, text, cause):
    (file := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.yaml: .*{cause}"):
        load_judge(file)
