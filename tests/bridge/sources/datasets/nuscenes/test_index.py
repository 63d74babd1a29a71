import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.sources.datasets.nuscenes import index, json_tables
from tests.bridge.sources.datasets.nuscenes import drive


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Even these small tables are cached, and read in many parts."""
    monkeypatch.setenv("SIMREAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index, "CACHED_FROM_BYTES", 0)
    monkeypatch.setattr(json_tables, "CHUNK_CHARS", 3000)
    return tmp_path / "cache"


@pytest.fixture
def root(tmp_path):
    return drive.write(tmp_path / "data", files=())


def load_anew(root, **options):
    index._open.cache_clear()
    return bridge.load(root, **options)


def test_the_index_is_built_once_outside_the_data(root, cache, monkeypatch):
    before = sorted(root.rglob("*"))
    first = load_anew(root)
    monkeypatch.setattr(index, "write_index", None)
    assert (load_anew(root).boxes.pose.position == first.boxes.pose.position).all()
    assert sorted(root.rglob("*")) == before
    assert len(list(cache.rglob("*.arrow"))) == 4


def test_rows_in_any_order_are_grouped_by_scene(tmp_path, cache):
    found = drive.tables(["a", "b", "c"])
    for name in ("sample", "sample_data", "ego_pose"):
        found[name] = found[name][1::2][::-1] + found[name][::2]
    drive.write(tmp_path / "data", found, files=())
    for name in "abc":
        scene = load_anew(tmp_path / "data", scene=name)
        assert {track[0] for track in scene.boxes.track[~scene.boxes.is_ego]} == {name}
        assert scene.ego.position[:, 0] == pytest.approx(100 + 10 * scene.time_s, abs=1e-4)


def test_a_changed_table_replaces_the_index(root, cache):
    bridge.load(root)
    file = root / "v1.0-trainval/sample_annotation.json"
    modified_ns = file.stat().st_mtime_ns
    file.write_text(file.read_text().replace("4.0", "5.0"))
    os.utime(file, ns=(modified_ns, modified_ns + 10**9))
    assert bridge.load(root).boxes.size[0, 0] == 5
    assert len(list(cache.rglob("*.arrow"))) == 4


def test_a_damaged_index_or_a_killed_builder_does_no_harm(root, cache):
    load_anew(root)
    index._open.cache_clear()
    file = next(cache.rglob("captures.arrow"))
    file.write_bytes(file.read_bytes()[:500])
    (left := file.parents[1] / ".simreal-partial-0").mkdir()
    assert load_anew(root).frames == 11
    assert not left.exists()


def test_processes_that_start_together_build_it_once(root, cache):
    script = (
        "import sys, time, bridge\n"
        "from bridge.sources.datasets.nuscenes import index\n"
        "index.CACHED_FROM_BYTES, write = 0, index.write_index\n"
        "index.write_index = lambda *given: (print('built'), time.sleep(0.5), write(*given))\n"
        "print(bridge.load(sys.argv[1]).frames)"
    )
    running = [subprocess.Popen([sys.executable, "-c", script, root], stdout=subprocess.PIPE) for _ in range(3)]
    assert sorted(process.communicate()[0].split() for process in running) == [[b"11"], [b"11"], [b"built", b"11"]]


def test_a_cache_that_cannot_be_written_is_named(root, cache):
    cache.write_text("")
    with pytest.raises(bridge.InputError, match="set SIMREAL_CACHE"):
        load_anew(root)


@pytest.mark.parametrize(
    ("table", "key", "value", "message"),
    [
        ("sample_data", "ego_pose_token", "x", 'record 4: ego_pose_token is "x", which is not in ego_pose.json'),
        ("sample_data", "sample_token", "x", "record 4: sample_token .* not in sample.json"),
        ("sample_data", "timestamp", "soon", "record 4: timestamp cannot be read as int64"),
        ("sample_data", "filename", None, "record 4: filename is null"),
        ("sample_data", "width", 5, "CAM_BACK needs one width"),
        ("ego_pose", "rotation", [0, 0, 0, 0], "record 4: rotation .* not a quaternion"),
        ("ego_pose", "translation", [1, float("nan"), 0], "record 4: translation .* not 3 finite numbers"),
        ("sample_annotation", "size", [1, 2], "record 4: size .* not 3 finite numbers"),
        ("sample_annotation", "sample_token", "scene-0003/1", "annotates one instance twice"),
    ],
)
def test_a_bad_value_is_named(tmp_path, cache, table, key, value, message):
    found = drive.tables()
    found[table][4][key] = value
    with pytest.raises(bridge.InputError, match=rf"{table}\.json: {message}"):
        load_anew(drive.write(tmp_path / "data", found, files=()))


def test_a_table_cut_short_or_missing_is_named_and_leaves_no_index(root, cache):
    file = root / "v1.0-trainval/sample_data.json"
    file.write_text(text := file.read_text()[:-4000])
    with pytest.raises(bridge.InputError, match=rf"sample_data\.json: line {text.count(chr(10)) + 1}: not valid JSON"):
        load_anew(root)
    assert not [entry for entry in cache.glob("*/*/*") if entry.is_dir()]
    file.unlink()
    with pytest.raises(bridge.InputError, match=r"sample_data\.json: cannot be read"):
        load_anew(root)


@given(
    st.lists(st.text('{}[],": \\aé\n', max_size=12) | st.just('},{"token": '), max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([{}, {"extra": [{"a": 1}, {"a": 2}]}]),
)
def test_tables_read_in_parts_as_they_do_whole(tmp_path_factory, names, encoding, indent, extra):
    rows = [{"token": str(number), "name": name} for number, name in enumerate(names)]
    text = json.dumps([row | extra for row in rows], indent=indent, ensure_ascii=False).replace("\n", "\r\n")
    (folder := tmp_path_factory.mktemp("table")).joinpath("category.json").write_bytes(text.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_tables, "CHUNK_CHARS", 70)
        assert json_tables.read_table(folder, "category").table.to_pylist() == rows
