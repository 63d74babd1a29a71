import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import bridge
from bridge.cli import main
from bridge.points import open_recording
from bridge.scene import Boxes
from bridge.understanding.building import write_records
from bridge.understanding.gaussians import point_tables
from bridge.understanding.previews import DescribedPreviews, Previews
from bridge.understanding.recorded import Recorded
from bridge.understanding.records import read_pairs
from bridge.understanding.training import example_of, train_assistant
from bridge.understanding.wording import read_boxes_3d
from generator.gaussians import Gaussians
from generator.gaussians.autoencoder import Autoencoder
from generator.training.networks import Start
from generator.training.processes import Processes
from generator.understanding.assistant import Answer, load_assistant
from generator.understanding.config import AssistantConfig
from generator.understanding.joint import Joint, generator_recipe
from generator.understanding.poses import lengthened
from generator.understanding.recipe import read_assistant_recipe
from generator.understanding.tables import WIDTH
from tests.generator.understanding import support

CONFIG = AssistantConfig(language_model="none")


@pytest.fixture
def scripted(trained, monkeypatch):
    """A random model cannot write poses, so this one's answers are given."""
    assistant = load_assistant(trained)
    said = [
        Answer("night. foggy. highway.", 1, True),
        Answer(lengthened("[PT 0 0 0; 4 0 0; 8 1 9" + "; 9 1 9" * 3 + "]"), 1, True),
    ]
    monkeypatch.setattr(assistant, "answer", lambda examples: said[: len(examples)])
    return assistant


def test_the_generators_loss_alone_reaches_both_networks(trained, monkeypatch):
    recipe = read_assistant_recipe(trained.parent / "tiny.yaml")
    assistant = support.assistant(trained.parent / "language", knowledge=(6, 6))
    torch.nn.init.normal_(assistant.knowledge.linear.weight)
    read = assistant.read
    monkeypatch.setattr(assistant, "read", lambda examples: (0, read(examples)[1]))
    drawing = generator_recipe(recipe, recipe.stages[-1])
    source = DescribedPreviews(Previews(recipe.data["previews"]), assistant.config, drawing.model.size)
    joint = Joint(drawing, {"previews": source}, assistant, Start(drawing, "cpu").networks(), Processes(recipe))
    clips = source.clips((0,), 1, None)
    sum(joint.model(given) for step in range(3) for _, given in joint.passes(step, clips)).backward()
    reached = {name.split(".")[0] for name, x in joint.weights().items() if x.grad is not None and x.grad.any()}
    assert reached == {"tokenizer", "language", "knowledge", "generator"}


def test_a_run_never_replaces_what_it_reads(trained):
    own_records = ["stages.joint=null", "data.own.kind=records", f"data.own.path={trained / 'records'}"]
    for changes in ([f"stages.joint.generator={trained / 'generator'}"], own_records):
        with pytest.raises(bridge.InputError, match="which the run reads and might replace"):
            train_assistant(trained.parent / "tiny.yaml", trained, changes=changes, overwrite=True)


def test_the_joint_stage_leaves_both_changed(trained):
    before, after = (load_file(trained.parent / name / "denoiser.safetensors") for name in ("drawing", "run/generator"))
    assert not after["context_embedder.weight"].equal(before["context_embedder.weight"])
    assert load_file(trained / "assistant.safetensors")["knowledge.linear.weight"].any()


def test_a_question_reads_the_views_that_it_names(trained, samples):
    source, assistant = samples / "data" / "nuscenes_lidar", load_assistant(trained)
    assistant.language.context = 60
    one, every = (bridge.ask(source, text, assistant=assistant) for text in ("In <cam_back>?", "What is there?"))
    assert (one["views"], len(every["views"]), every["gaussians"]) == (["CAM_BACK"], 6, "lidar")
    assert one["answer"] != every["answer"]


def test_a_request_is_drawn_from_its_target_with_the_assistants_words(scripted, preview, tmp_path):
    reply = bridge.ask(preview, "one second later and 2 m left", tmp_path, assistant=scripted, at=2)
    turn = np.radians(9)
    assert reply["target"]["position"] == pytest.approx([8 - 2 * np.sin(turn), 1 + 2 * np.cos(turn), 0], abs=0.01)
    run, start, made = json.loads((tmp_path / "run.json").read_text()), bridge.load(preview), bridge.load(tmp_path)
    assert (run["frames"], run["points"], run["model"]) == (11, "depth", "drawing")
    assert all(prompts[0]["text"].startswith("night. foggy. highway.") for prompts in run["prompts"].values())
    moved = np.linalg.inv(start.world_from_ego(4)) @ made.world_from_ego(10)
    assert moved[:3, 3] == pytest.approx(reply["target"]["position"], abs=1e-3)


def test_only_the_assistants_own_generator_is_given_its_states(scripted, trained, preview, tmp_path):
    def depth(name, **model):
        bridge.ask(preview, "shift 1 m right", tmp_path / name, assistant=scripted, **model)
        return next((tmp_path / name / "depth").rglob("*.png")).read_bytes()

    assert depth("own") == depth("again") != depth("words", model=trained / "generator")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["?", "--assistant", "nowhere"], "holds no trained assistant, and none is shipped; `simreal train ask-draft"),
        ([" "], "question: must have 1 to"),
        (["?", "--at", "9"], "--at: must be from 0 to 4.5 seconds"),
        (["?", "--camera", "roof"], "--camera: 'roof' is not one of"),
        (["?", "-o", "out"], "only a request makes a view"),
        (["?", "--model", "draft"], "the one that answers is --assistant"),
        (["three seconds later"], "reaches 2.5 s ahead"),
        (["shift 30 m left"], "a shift reaches 20 m"),
        (["one second later", "--at", "1"], "needs the ego's last 2 s, but there are 1 s"),
        (["one second later"], "instead of 6 poses"),
    ],
)
def test_what_cannot_be_answered_is_refused(trained, preview, capsys, arguments, message):
    assert main(["ask", str(preview), "--assistant", str(trained), *arguments]) == 2
    out, error = capsys.readouterr()
    assert not out
    assert message in error.splitlines()[-1]


def test_a_source_without_points_is_refused_and_the_source_is_never_replaced(scripted, preview):
    with pytest.raises(bridge.InputError, match="cut_in: the source has no LiDAR or depth"):
        bridge.ask("cut_in", "What is there?", assistant=scripted)
    with pytest.raises(bridge.InputError, match="holds the source"):
        bridge.ask(preview, "shift 1 m left", preview, assistant=scripted, overwrite=True)


def test_boxes_play_no_part_in_the_gaussians(preview):
    recording = open_recording(bridge.load(preview))
    (labelled,) = point_tables(recording, 4, CONFIG).values()
    recording.scene = replace(recording.scene, boxes=Boxes.empty())
    recording._seen = type(recording._seen)(recording.scene)
    assert torch.allclose(labelled[:, :3], next(iter(point_tables(recording, 4, CONFIG).values()))[:, :3], atol=0.02)


def test_the_real_samples_gaussians_lie_in_the_boxes_that_its_records_name(samples, tmp_path):
    write_records(samples / "data" / "nuscenes_lidar", tmp_path)
    pairs = [pair for pair in read_pairs(tmp_path) if pair.task == "3dvg" and pair.answer != "None."]
    assert len(pairs) >= 3
    for pair in pairs:
        (box,) = read_boxes_3d(pair.answer)
        offsets = example_of(pair, CONFIG).gaussians[:, :3].numpy() - box[:3]
        assert (np.linalg.norm(offsets, axis=1) < np.linalg.norm(box[3:6]) / 2 + 0.4).any()


def test_a_reconstructions_codes_are_decoded_by_its_own_autoencoder(preview, tmp_path):
    bridge.reconstruct(preview, tmp_path, size=(56, 32), steps=0, max_frames=1, min_psnr=0, language=False)
    fitted = AssistantConfig(language_model="none", gaussians="fitted", language_width=5)
    with pytest.raises(bridge.InputError, match="give it the folder that `simreal reconstruct` makes"):
        Recorded(bridge.load(preview), preview).tables(0, fitted)
    with pytest.raises(bridge.InputError, match="has no language field"):
        Recorded(bridge.load(tmp_path), tmp_path).tables(0, fitted)
    gaussians, autoencoder = Gaussians.load(tmp_path / "gaussians.safetensors"), Autoencoder(5)
    autoencoder.axes = torch.eye(5)
    autoencoder.save(tmp_path / "autoencoder.safetensors")
    replace(gaussians, language=gaussians.colors).save(tmp_path / "gaussians.safetensors")
    recorded = Recorded(bridge.load(tmp_path), tmp_path)
    (table,), (cubes,) = (recorded.tables(0, config).values() for config in (fitted, CONFIG))
    assert torch.allclose(table[:, WIDTH:], autoencoder.decode(table[:, 11:14]), atol=0.01)
    for own in (table, cubes):
        road = own[(own[:, 0] < 12) & (own[:, 1].abs() < 1)]
        assert len(road) > 5
        assert road[:, 2].abs().max() < 0.15


def test_an_evaluation_has_the_model_beside_its_controls(trained, tmp_path, capsys):
    (records,) = (trained / "records").iterdir()
    arguments = [str(records), "--assistant", str(trained), "--questions", "2", "-o", str(tmp_path / "scores.json")]
    assert main(["eval", "answers", *arguments]) == 0
    tasks = json.loads((tmp_path / "scores.json").read_text())["tasks"]
    assert list(tasks["rdp"]["figures"]) == ["model", "shuffled", "commonest"]
    paths = tasks["trajectory"]["figures"]
    assert (paths["model"]["unreadable"], paths["constant_velocity"]["unreadable"]) == (1, 0)
    assert paths["constant_velocity"]["mean_error_m"] < paths["model"]["mean_error_m"]
    assert "Model - shuffled" in capsys.readouterr().out
