import pytest

from bridge.sources.xml import read_xml
from generator.errors import InputError

BOMB = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<a>\n<b>\n</a>", "line 3: not valid XML"),
        ("", "not valid XML"),
        ("<b/>", "line 1: the root element is <b>, not <a>"),
        (f'<!DOCTYPE a [<!ENTITY e0 "x">{BOMB}]><a b="&e9;"/>', "entities, which are refused"),
        (f'<!DOCTYPE a [<!ENTITY e0 "x">{BOMB}]><a>&e9;</a>', "entit"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>', "entities, which are refused"),
        ("<a>" * 5000 + "</a>" * 5000, "depth"),
        ("version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        ('<a>\n<b n="é"/></a>', "line 2: .*save it as UTF-8"),
    ],
    ids=["unclosed", "empty", "root", "bomb in attribute", "bomb in text", "external", "deep", "lfs", "ansi"],
)
def test_bad_files_are_refused(tmp_path, text, cause):
    (tmp_path / "other.txt").write_text("private")
    (tmp_path / "a.xml").write_text(text, "cp1252")
    with pytest.raises(InputError, match=f"a.xml: .*{cause}"):
        read_xml(tmp_path / "a.xml", "a")


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_xml(tmp_path / "a.xml", "a")
    with pytest.raises(InputError, match="is not a file"):
        read_xml(tmp_path, "a")


@pytest.mark.parametrize(
    ("codec", "declared"),
    [("utf-8-sig", "UTF-8"), ("utf-16", "UTF-16"), ("latin-1", "ISO-8859-1"), ("utf-8", "utf-16")],
)
def test_encodings_line_ends_and_namespaces(tmp_path, codec, declared):
    text = f'<?xml version="1.0" encoding="{declared}"?>\r\n<a xmlns="urn:x">\r\n<!-- -->\r\n<b n="Straße"/></a>'
    (tmp_path / "a b.xml").write_bytes(text.encode(codec))
    node = read_xml(tmp_path / "a b.xml", "a").child("b")
    assert (node.text("n"), node.line) == ("Straße", 4)


def test_blank_lines_before_the_declaration_keep_their_numbers(tmp_path):
    (tmp_path / "a.xml").write_text('\n \n<?xml version="1.0"?>\n<a/>')
    assert read_xml(tmp_path / "a.xml", "a").line == 4


@pytest.mark.parametrize("value", ["nan", "inf", "1e300", "1,5", ""])
def test_bad_numbers_name_their_line(tmp_path, value):
    (tmp_path / "a.xml").write_text(f'<a>\n<b n="{value}"/></a>')
    with pytest.raises(InputError, match=f'line 2: <b> n="{value}" is not a number'):
        read_xml(tmp_path / "a.xml", "a").child().number("n")
