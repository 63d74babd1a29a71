from dataclasses import dataclass

import pytest
import yaml
from safetensors.torch import load_file

from generator.config import shipped_names
from generator.errors import InputError
from generator.understanding.assistant import Example, load_assistant
from generator.understanding.recipe import is_assistant_recipe, read_assistant_recipe
from generator.understanding.run import train
from tests.generator.understanding import support

ANSWERS = {"red": (1, 0, 0), "blue": (0, 0, 1)}


def example(answer, x=5):
    return Example(support.table([(x, 1, 1), (8, -2, 0)], color=ANSWERS[answer]), "Colour?", answer)


@dataclass
class Colors:
    def clips(self, key, frames, views):
        return [example(list(ANSWERS)[key[-1] % 2], 3 + key[-1] % 5)]


def run(folder, language_model, overwrite=False, **steps):
    stages = [
        {"name": name, "trains": name, "batch": 4, "schedule": {"steps": count, "learning_rate": 0.01}}
        for name, count in steps.items()
    ]
    assistant = {"language_model": str(language_model), **support.SETTINGS}
    recipe = {"assistant": assistant, "data": {"own": {"kind": "records", "path": "none"}}, "stages": stages}
    folder.with_suffix(".yaml").write_text(yaml.safe_dump(recipe))
    recipe = read_assistant_recipe(folder.with_suffix(".yaml"))
    train(recipe, lambda: {"own": {"rdp": Colors()}}, {}, folder, overwrite, progress=False)
    return load_file(folder / "assistant.safetensors")


def test_it_learns_what_only_the_gaussians_tell(tmp_path, language_model):
    run(tmp_path / "run", language_model, alignment=40, lora=60)
    answers = load_assistant(tmp_path / "run").answer([example("red", 4.5), example("blue", 4.5)])
    assert [(answer.text, answer.finished) for answer in answers] == [("red", True), ("blue", True)]


def test_each_stage_trains_its_own_weights_and_a_run_resumes_exactly(tmp_path, language_model):
    aligned = run(tmp_path / "a", language_model, alignment=2, tokenizer=2)
    assert not any(weight.any() for name, weight in aligned.items() if "lora_B" in name)
    run(tmp_path / "a", language_model, alignment=2, tokenizer=2, lora=1)
    resumed = run(tmp_path / "a", language_model, alignment=2, tokenizer=2, lora=3)
    whole = run(tmp_path / "b", language_model, alignment=2, tokenizer=2, lora=3)
    assert all(weight.equal(resumed[name]) for name, weight in whole.items())
    assert [name for name, weight in whole.items() if weight.equal(aligned[name])] == ["base"]
    with pytest.raises(InputError, match="was made by another recipe"):
        run(tmp_path / "a", language_model, alignment=3, tokenizer=2)
    assert not run(tmp_path / "a", language_model, overwrite=True, alignment=1)["tokenizer.slots"].equal(
        whole["tokenizer.slots"]
    )


def test_a_language_model_that_has_changed_is_noticed(tmp_path):
    run(tmp_path / "run", support.write_language_model(tmp_path / "model"), alignment=1)
    support.write_language_model(tmp_path / "model", seed=1)
    with pytest.raises(InputError, match="was trained on other weights"):
        load_assistant(tmp_path / "run")


def test_recipes_are_told_apart_and_extend_each_other(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: ask-draft\nstages: {joint: null}\n")
    (tmp_path / "video.yaml").write_text("extends: draft\n")
    assert all(map(is_assistant_recipe, [*shipped_names("understanding"), tmp_path / "mine.yaml"]))
    assert not any(map(is_assistant_recipe, [*shipped_names("training"), tmp_path / "video.yaml", "nothing"]))
    assert [stage.trains for stage in read_assistant_recipe(tmp_path / "mine.yaml").stages] == ["alignment", "lora"]
    assert read_assistant_recipe("ask", ["data.drives.path=drives"]).assistant.tokens == 512


@pytest.mark.parametrize(
    ("recipe", "change", "message"),
    [
        ("ask", "seed=1", "data.drives.path: is not set"),
        ("ask-draft", "stages.lora.bach=1", "stages.lora.bach: unknown key"),
        ("ask-draft", "stages.lora.tasks.plan=1", "stages.lora.tasks.plan"),
        ("ask-draft", "assistant.language_width=768", "needs `gaussians: fitted`"),
        ("ask-draft", "parallel=fsdp", "parallel: Input should be 'ddp'"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_key(recipe, change, message):
    with pytest.raises(InputError, match=message):
        read_assistant_recipe(recipe, [change])
