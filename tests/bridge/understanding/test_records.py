import json

import pytest

from bridge.understanding.records import read_pairs
from bridge.understanding.requests import Request, read_request
from generator.errors import InputError

PAPERS = {
    "token": "fd84",
    "scene_token": "e7ef",
    "scene_idx": 2,
    "frame_idx": 0,
    "category": "2D_perception_infos",
    "task": "rdp",
    "conversations": [
        {"from": "human", "value": "based on <gauss>, How far is <CAM_FRONT><box>(14,219), (37,248)</box>?"},
        {"from": "gpt", "value": "38.7 mètres"},
    ],
    "image": ["nuscenes/samples/CAM_FRONT/n015.jpg"],
    "views": ["CAM_FRONT"],
    "gauss": ["gauss/00000.pth"],
}
POSES = "[PT, [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]]"
TRAJECTORY = {"conversations": [{"from": "human", "value": f"There is {POSES}."}, {"from": "gpt", "value": POSES}]}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "gauss").mkdir()
    (tmp_path / "gauss" / "00000.safetensors").touch()
    return tmp_path / "my records.JSON"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_list", [True, False])
def test_the_papers_records_are_read_however_they_were_saved(file, encoding, as_list):
    texts = [json.dumps(record, ensure_ascii=False) for record in (PAPERS, TRAJECTORY)]
    file.write_bytes((f"[{', '.join(texts)}]" if as_list else "\r\n\r\n".join(texts) + "\r\n").encode(encoding))
    first, second = read_pairs(file)
    assert (first.task, first.scene, first.views, first.answer) == ("rdp", "e7ef", ("CAM_FRONT",), "38.7 mètres")
    assert first.question == "How far is <CAM_FRONT><box>(14,219), (37,248)</box>?"
    assert first.files == (file.parent / "gauss" / "00000.safetensors",)
    assert (second.task, second.files) == ("trajectory", ())
    assert read_pairs(file.parent) == [first, second]


def test_a_later_turn_has_the_earlier_ones_before_it(file):
    turns = [{"from": who, "value": text} for who, text in zip(["human", "gpt"] * 2, "abcd", strict=True)]
    file.write_text(json.dumps(PAPERS | {"conversations": turns, "task": "2D_VG"}, indent=2))
    assert [(p.task, p.question, p.answer) for p in read_pairs(file)] == [("2dvg", "a", "b"), ("2dvg", "a\nb\nc", "d")]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (PAPERS | {"gauss": ["gauss/1.pth"]}, "gauss: gauss/1.pth is a pickle, which is never loaded"),
        (PAPERS | {"gauss": ["1.safetensors"]}, "1.safetensors does not exist"),
        (PAPERS | {"gauss": [], "views": []}, "names no gauss file"),
        (PAPERS | {"views": ["a", "b"]}, "has 2 views but 1 gauss files"),
        (PAPERS | {"task": "caption"}, "task: Input should be 'rdp'"),
        (PAPERS | {"task": None}, "has no task"),
        (PAPERS | {"task": "trajectory"}, "each turn of a trajectory needs"),
        (PAPERS | {"conversations": PAPERS["conversations"][::-1]}, "from human to gpt in turn"),
        (PAPERS | {"conversations": [{"from": "human"}] * 2}, "conversations.0.value: Field required"),
        ("text", "expected keys with values"),
        (b'{"task": }', "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
    ],
)
def test_a_bad_record_is_named_with_its_line(file, bad, message):
    file.write_bytes(
        json.dumps(PAPERS).encode() + b"\n\n" + (bad if isinstance(bad, bytes) else json.dumps(bad).encode())
    )
    with pytest.raises(InputError, match=f"my records.JSON: line 3: .*{message}"):
        read_pairs(file)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("shift 2 m left", Request(2)),
        ("Generate the view after shifting 2 m to the left.", Request(2)),
        ("move right by 1.5 metres", Request(-1.5)),
        ("one second later", Request(0, 1)),
        ("Predict the scene 1 second later.", Request(0, 1)),
        ("half a second later and 4m right", Request(-4, 0.5)),
        ("Is there a car 2 m to the left?", None),
        ("What happens one second later?", None),
        ("shift 2 ft left", None),
        ("show the view", None),
    ],
)
def test_requests_are_told_from_questions(text, expected):
    assert read_request(text) == expected
