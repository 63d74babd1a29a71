import pytest
from hypothesis import given
from hypothesis import strategies as st

from generator.errors import InputError
from generator.training.recipe import read_recipe
from generator.training.streams import Plan, Stream
from tests.generator.training.support import RandomClips, run, stage, write_recipe

NUSCENES_ALONE = ["data.nuscenes.path=a", "data.waymo=null", "data.av2=null"]


def test_a_file_extends_a_recipe_and_the_command_line_changes_both(tmp_path, monkeypatch):
    (tmp_path / "mine.yaml").write_bytes(
        "extends: paper\r\n"
        "data: {opendv: null, waymo: null, nuscenes: {path: my data}, av2: {path: old}}\r\n"
        "stages: {videos: null, surround: {schedule: {steps: 7}}}\r\n".encode("utf-8-sig")
    )
    monkeypatch.chdir(tmp_path.parent)
    changes = [
        "data.av2.path=2024: #1",
        "stages.everything.batches.0.clips=8",
        "stages.surround.schedule.learning_rate=1e-5",
    ]
    recipe = read_recipe(tmp_path / "mine.yaml", changes)
    assert {name: config.path for name, config in recipe.data.items()} == {
        "nuscenes": tmp_path / "my data",
        "av2": tmp_path.parent / "2024: #1",
    }
    found = [(s.name, s.schedule.steps, s.schedule.learning_rate, s.batches[0].clips) for s in recipe.stages]
    assert found == [("surround", 7, 1e-5, 32), ("everything", 60000, 8e-5, 8)]
    assert (recipe.model.name, recipe.weights_of(recipe.stages[0])) == ("mine", {"nuscenes": 4.6, "av2": 3.1})


def test_a_change_to_a_stage_leaves_those_that_share_its_yaml_anchor():
    before, after = (
        read_recipe("draft"),
        read_recipe("draft", [f"stages.{read_recipe('draft').stages[0].name}.optimizer.weight_decay=0.5"]),
    )
    assert after.stages[0].optimizer.weight_decay == 0.5
    assert after.stages[1:] == before.stages[1:]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([], "data.nuscenes.path: is not set; pass --set data.nuscenes.path=FOLDER"),
        (["workers"], "--set: 'workers' is not KEY=VALUE"),
        (["seed=[1"], "--set: seed: '[1' is not valid YAML"),
        (["stages.first.trains=lora"], "--set: stages: has no 'first', only finetune"),
        (
            [*NUSCENES_ALONE, "stages.finetune.schedule.steps=0"],
            "stages.finetune.schedule.steps: Input should be greater",
        ),
        ([*NUSCENES_ALONE, "data.nuscenes.wieght=1"], "data.nuscenes.wieght: unknown key"),
        ([*NUSCENES_ALONE, "stages.finetune.data=[kitti]"], "uses 'kitti', but data has only nuscenes"),
        ([*NUSCENES_ALONE, "stages.finetune.data=[waymo]"], "none of its data sets is left"),
        ([*NUSCENES_ALONE, "stages.finetune.unrelated_views=true"], "each batch shape must give its views"),
        ([*NUSCENES_ALONE, "stages.finetune.lora.rank=4"], "lora applies only with"),
        ([*NUSCENES_ALONE, "model.extends=draft", "start=sd3"], "needs model.base"),
        ([*NUSCENES_ALONE, "model.extends=nothing"], "model.extends: "),
    ],
)
def test_a_fault_is_named_by_its_key(changes, message):
    with pytest.raises(InputError) as raised:
        read_recipe("finetune", changes)
    assert message in str(raised.value)


_KEYS = ["data", "stages", "model", "finetune", "nuscenes", "path", "batches", "0", "name", "extends", "trains", "kind"]


@given(
    st.lists(st.sampled_from(_KEYS), min_size=1, max_size=4),
    st.sampled_from(["null", "1", "x", "[]", "{}", "[1]", "[{}]", "{1: 2}", "[[1]]", ""]),
)
def test_any_change_gives_a_recipe_or_one_clear_error(keys, value):
    try:
        assert read_recipe("finetune", [*NUSCENES_ALONE, f"{'.'.join(keys)}={value}"]).stages
    except InputError as error:
        assert "\n" not in str(error)


def test_files_that_extend_each_other_are_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: b.yaml")
    (tmp_path / "b.yaml").write_text("extends: a.yaml")
    with pytest.raises(InputError, match="in a circle"):
        read_recipe(tmp_path / "a.yaml")


def test_a_stage_trains_on_the_noise_levels_that_its_model_is_sampled_with(start, tmp_path):
    stages = stage(name="implied"), stage(name="given", step={"shift": 3})
    recipe = read_recipe(write_recipe(tmp_path / "run", start, *stages, model={"sampling": {"shift": 5}}))
    assert [settings.step.shift for settings in recipe.stages] == [5, 3]
    assert read_recipe("finetune", [*NUSCENES_ALONE, "model.extends=streaming"]).stages[0].step.level_per_frame


def test_clips_of_the_wrong_size_in_a_late_stage_are_refused_at_once(start, tmp_path):
    sources = {"three": RandomClips(), "two": RandomClips(2, (64, 16))}
    stages = stage(name="a", data=["three"]), stage(name="b", data=["two"])
    with pytest.raises(InputError, match=r"data.two: gave pictures of shape \[3, 2, 16, 64, 3\]"):
        run(tmp_path / "run", start, *stages, data=sources, sources=sources)
    assert not (tmp_path / "run").exists()


def test_shapes_and_data_sets_come_by_their_weights_and_each_stream_in_order():
    plan, shorter = (Plan((0,), steps, [2, 6], [3, 1], [1, 4]) for steps in (4000, 50))
    assert all(plan.requests(step) == shorter.requests(step) for step in range(50))
    requests = [request for step in range(4000) for request in plan.requests(step)]
    indices = [[index for number, index in requests if number == stream] for stream in range(4)]
    assert all(found == list(range(len(found))) for found in indices)
    assert list(map(len, indices)) == pytest.approx([1200, 4800, 1200, 4800], rel=0.06)


def test_a_pool_gives_each_item_once_in_each_pass():
    stream = Stream("clips", RandomClips(), (0,), 1, 1, pool=5, passes=2)
    places = [(stream.lot_of(index), stream.place_of(index, 5)) for index in range(20)]
    assert [sorted(places[n : n + 5]) for n in range(0, 20, 5)] == [
        [(lot, n) for n in range(5)] for lot in (0, 0, 1, 1)
    ]
