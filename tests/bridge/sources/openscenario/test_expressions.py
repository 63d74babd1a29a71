import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.sources.openscenario.expressions import evaluate

PARAMETERS = {"a": "3", "yes": "true", "word": "car"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("10 - 4 - 3", 3),
        ("2 * -$a", -6),
        ("-7 % 3", -1),
        ("round(2.5) + round(-0.5) + floor(-1.5) + ceil(.2)", 1),
        ("pow(2, max(1, $a)) + sqrt(1.6e1)", 12),
        ("not $yes and false or true", True),
        ("not (true or false)", False),
    ],
)
def test_values(text, value):
    assert evaluate(text, PARAMETERS.__getitem__) == value


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1 +",
        "(1",
        "1 2",
        "1 / 0",
        "sqrt(-1)",
        "pow(9, 999)",
        "1e999",
        "nan",
        "$word * 2",
        "1 and 2",
        "open('x')",
        "(" * 999,
    ],
)
def test_faults(text):
    with pytest.raises(ValueError, match=r"\w"):
        evaluate(text, PARAMETERS.__getitem__)


def _combine(children):
    def pair(parts):
        (left, a), symbol, (right, b) = parts
        return f"({left} {symbol} {right})", {"+": a + b, "-": a - b, "*": a * b}[symbol]

    return st.tuples(children, st.sampled_from("+-*"), children).map(pair)


@given(st.recursive(st.floats(-9, 9).map(lambda x: (repr(x), x)), _combine, max_leaves=12))
def test_trees_evaluate_as_they_were_built(tree):
    assert evaluate(tree[0], PARAMETERS.__getitem__) == tree[1]


@given(st.lists(st.sampled_from([*"()+-*/%,.$", "1", "0", "$a", "not", "or", "true", "pow", "abs", " "]), max_size=12))
def test_any_text_gives_a_value_or_a_value_error(tokens):
    with contextlib.suppress(ValueError):
        assert isinstance(evaluate("".join(tokens), lambda name: "2"), float | bool)
