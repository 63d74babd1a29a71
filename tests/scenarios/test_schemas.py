"""The library's files against ASAM's schemas, which the development dependency scenariogeneration ships."""

from functools import cache
from importlib.metadata import distribution

import pytest
from lxml import etree

from tests.scenarios.measures import LIBRARY

SCHEMAS = {".xosc": "OpenSCENARIO_1_2.xsd", ".xodr": "opendrive_17_core.xsd"}
FILES = sorted(path for suffix in SCHEMAS for path in LIBRARY.rglob(f"*{suffix}"))


@cache
def schema(suffix):
    path = distribution("scenariogeneration").locate_file(f"schemas/{SCHEMAS[suffix]}")
    return etree.XMLSchema(etree.parse(str(path)))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_file_is_valid(path):
    schema(path.suffix).assertValid(etree.parse(path))


@pytest.mark.parametrize(("name", "tag"), [("cut_out.xosc", "Position"), ("maps/crossroads.xodr", "planView")])
def test_the_schemas_notice_a_missing_element(name, tag):
    tree = etree.parse(LIBRARY / name)
    etree.strip_elements(tree, tag)
    assert not schema((LIBRARY / name).suffix).validate(tree)
