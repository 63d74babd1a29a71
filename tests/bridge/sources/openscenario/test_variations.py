"""Variation files and `--set`. SciPy is the truth for the distributions."""

import json
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from scipy import stats

import bridge
from bridge.sources.openscenario.distributions import read_distribution
from bridge.sources.openscenario.variations import read_variations
from bridge.sources.xml import Node, read_xml
from generator.errors import InputError
from tests.bridge.batch.support import one_of, scenario, simreal, speeds, variation
from tests.bridge.sources.builders import line_of, tag
from tests.bridge.sources.references import rows

SHARES = (np.arange(1000) + 0.5) / 1000


def cases_of(folder, content):
    (folder / "s.xosc").touch()
    variations = read_variations(read_xml(variation(folder / "v.xosc", "s.xosc", content), "OpenSCENARIO"))
    cases = list(variations.cases())
    assert len(cases) == variations.count
    return cases


def limits(lower, upper):
    return tag("Range", lowerLimit=lower, upperLimit=upper)


def stepped(lower, upper, step, name="a"):
    steps = tag("DistributionRange", limits(lower, upper), stepWidth=step)
    return tag("DeterministicSingleParameterDistribution", steps, parameterName=name)


def value_sets(*sets):
    listed = [[tag("ParameterAssignment", parameterRef=name, value=v) for name, v in one.items()] for one in sets]
    return tag(
        "DeterministicMultiParameterDistribution/ValueSetDistribution", *(tag("ParameterValueSet", *s) for s in listed)
    )


def drawn(runs, attributes=None, **distributions):
    parts = [tag("StochasticDistribution", text, parameterName=name) for name, text in distributions.items()]
    return tag("Stochastic", *parts, numberOfTestRuns=runs, **attributes or {})


def quantile_of(text):
    return read_distribution(Node(etree.fromstring(text), "v.xosc"))


def test_sets_ranges_and_value_sets_are_crossed(tmp_path):
    content = tag(
        "Deterministic", value_sets({"x": 1, "$y": "one"}, {"x": 2}), one_of("b", "é"), stepped(0.1, 0.3, 0.1)
    )
    assert cases_of(tmp_path, content) == [
        {**first, "b": "é", "a": a} for first in ({"x": "1", "y": "one"}, {"x": "2"}) for a in ("0.1", "0.2", "0.3")
    ]
    assert cases_of(tmp_path, tag("Deterministic")) == [{}]
    assert cases_of(tmp_path, tag("Deterministic", stepped(-100, 150, 100))) == [{"a": a} for a in ("-100", "0", "100")]


@given(st.integers(-9999, 9999), st.integers(0, 300), st.integers(1, 50))
def test_a_range_in_hundredths_has_the_values_of_one_in_whole_numbers(tmp_path_factory, lower, span, step):
    content = tag("Deterministic", stepped(lower / 100, (lower + span) / 100, step / 100))
    values = [float(case["a"]) for case in cases_of(tmp_path_factory.getbasetemp(), content)]
    assert values == [value / 100 for value in range(lower, lower + span + 1, step)]


def bins(*parts):
    return tag("Histogram", *(tag("Bin", limits(lower, upper), weight=weight) for lower, upper, weight in parts))


LOG_NORMAL = stats.lognorm(0.5, scale=20)
MOMENTS = {"expectedValue": LOG_NORMAL.mean(), "variance": LOG_NORMAL.var()}


def cut(truth, lower, upper):
    return truth.ppf(truth.cdf(lower) + SHARES * (truth.cdf(upper) - truth.cdf(lower)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (tag("UniformDistribution", limits(-2, 6)), stats.uniform(-2, 8).ppf(SHARES)),
        (tag("NormalDistribution", expectedValue=3, variance=4), stats.norm(3, 2).ppf(SHARES)),
        (tag("NormalDistribution", expectedValue=3, variance=0), np.full(1000, 3)),
        (
            tag("NormalDistribution", limits(2, 9), expectedValue=3, variance=4),
            stats.truncnorm(-0.5, 3, 3, 2).ppf(SHARES),
        ),
        (tag("NormalDistribution", limits(12, 13), expectedValue=0, variance=1), stats.truncnorm(12, 13).ppf(SHARES)),
        (tag("LogNormalDistribution", **MOMENTS), LOG_NORMAL.ppf(SHARES)),
        (tag("LogNormalDistribution", limits(0, 25), **MOMENTS), cut(LOG_NORMAL, 0, 25)),
        (tag("PoissonDistribution", expectedValue=3.5), stats.poisson(3.5).ppf(SHARES)),
        (tag("PoissonDistribution", expectedValue=5000), stats.poisson(5000).ppf(SHARES)),
        (tag("PoissonDistribution", limits(1.5, 6), expectedValue=3.5), cut(stats.poisson(3.5), 1, 6)),
        (
            bins((0, 1, 1), (1, 5, 0), (5, 7, 3)),
            stats.rv_histogram(([1, 0, 3], [0, 1, 5, 7]), density=False).ppf(SHARES),
        ),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_quantiles(text, expected):
    quantile = quantile_of(text)
    np.testing.assert_allclose([float(quantile(share)) for share in SHARES.tolist()], expected, rtol=1e-9, atol=1e-9)


NUMBERS = st.floats(-1e12, 1e12) | st.floats(0, 10) | st.sampled_from([0.0, 1.0])
KINDS = st.sampled_from(["Uniform", "Normal", "LogNormal", "Poisson"])


@given(KINDS, st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS, NUMBERS), min_size=10), st.floats(0, 1, exclude_max=True))
def test_any_numbers_give_a_value_in_the_range_or_a_refusal(kind, numbers, share):
    for mean, variance, *ends in numbers:
        with suppress(InputError):
            text = tag(f"{kind}Distribution", limits(*sorted(ends)), expectedValue=mean, variance=abs(variance))
            assert min(ends) <= float(quantile_of(text)(share)) <= max(ends)


def test_draws_are_seeded_independent_and_kept_when_more_are_asked_for(tmp_path):
    unit = tag("UniformDistribution", limits(0, 1))
    choices = [tag("Element", value=value, weight=weight) for value, weight in (("car", 3), ("none", 0), ("bus", 1))]
    cases = cases_of(
        tmp_path, drawn(4000, {"randomSeed": 7}, a=unit, b=unit, c=tag("ProbabilityDistributionSet", *choices))
    )
    a, b = ([float(case[name]) for case in cases] for name in "ab")
    assert stats.kstest(a, "uniform").pvalue > 0.001
    assert stats.pearsonr(a, b).pvalue > 0.001
    counts = Counter(case["c"] for case in cases)
    assert set(counts) == {"car", "bus"}
    assert stats.binomtest(counts["bus"], 4000, 0.25).pvalue > 0.001
    first = [{"b": case["b"]} for case in cases[:5]]
    assert cases_of(tmp_path, drawn(5, {"randomSeed": "7.0"}, b=unit)) == first
    assert cases_of(tmp_path, drawn(5, b=unit)) == cases_of(tmp_path, drawn(5, {"randomSeed": 0}, b=unit)) != first


@pytest.mark.parametrize(
    ("content", "at", "cause"),
    [
        (tag("Deterministic", stepped(0, 1e12, 1e-300)), "<DistributionRange", "limit of 100000"),
        (tag("Deterministic", stepped(1, 400, 1), stepped(1, 400, 1, "b")), '"b"', "limit of 100000"),
        (drawn(100_001, a=""), "<Stochastic ", "limit of 100000"),
        (drawn(0, a=""), "<Stochastic ", "numberOfTestRuns"),
        (tag("Deterministic", stepped(0, 1, 0)), "<DistributionRange", "stepWidth must be above 0"),
        (tag("Deterministic", stepped(2, 1, 1)), "<Range", "upperLimit"),
        (tag("Deterministic", one_of("a")), "<DistributionSet", "has no <Element>"),
        (
            tag("Deterministic", one_of("a", 1), value_sets({"a": 2})),
            "<DeterministicMulti",
            "'a' is given values twice",
        ),
        (tag("Deterministic", tag("Single")), "<Single", "not supported"),
        (drawn(1, a=tag("UserDefinedDistribution", type="x")), "<UserDefined", "not supported"),
        (drawn(1, a=bins((0, 1, 0))), "<Histogram", "all 0"),
        (drawn(1, a=tag("NormalDistribution", expectedValue=0, variance=-1)), "<Normal", "variance"),
        (drawn(1, a=tag("NormalDistribution", limits(90, 99), expectedValue=0, variance=1)), "<Normal", "no values"),
        (drawn(1, a=tag("PoissonDistribution", limits(1.1, 1.9), expectedValue=1)), "<Poisson", "no values"),
        ("", "<ParameterValueDistribution", "one <Deterministic> or one <Stochastic>"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_the_line(tmp_path, content, at, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        cases_of(tmp_path, content)
    assert refusal.value.place == line_of(tmp_path / "v.xosc", at)


def distance_m(folder):
    position = bridge.load(folder).ego.position
    return position[10, 0] - position[0, 0]


def test_one_case_is_an_ordinary_source_and_set_wins(tmp_path):
    source, out = speeds(tmp_path, 7), tmp_path / "out"
    source.write_bytes(source.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert simreal("convert", source, "-o", out) == 0
    assert distance_m(out) == pytest.approx(7)
    assert {str(source), str(tmp_path / "drive.xosc")} < set(json.loads((out / "run.json").read_text())["inputs"])
    assert simreal("convert", source, "--set", "Speed=3", "-o", out, "--overwrite") == 0
    assert distance_m(out) == pytest.approx(3)


def test_the_ego_driver_moves_an_ego_that_stands(tmp_path):
    source = scenario(tmp_path, speed=0)
    for driver in ("none", "follow"):
        assert simreal("convert", source, "--ego-driver", driver, "-o", tmp_path / driver) == 0
    assert distance_m(tmp_path / "none") == 0 < distance_m(tmp_path / "follow")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda d: [speeds(d, 1, 2)], "has 2 cases; `simreal batch convert`"),
        (lambda d: [variation(d / "v.xosc", "gone.xosc", tag("Deterministic"))], "gone.xosc does not exist"),
        (lambda d: [variation(d / "v.xosc", "v.xosc", tag("Deterministic"))], "ParameterValueDistribution"),
        (lambda d: [scenario(d), "--set", "Sped=1"], "no parameter 'Sped'"),
        (lambda d: [scenario(d), "--set", "Speed=1", "--set", "Speed=2"], "both '1' and '2'"),
        (lambda d: [bridge.convert(scenario(d), d / "s") and d / "s", "--set", "Speed=1"], "is not a scenario"),
    ],
)
def test_refusals_on_the_command_line(tmp_path, capsys, arguments, cause):
    assert simreal("convert", *arguments(tmp_path), "-o", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err


def test_ncap_variations_start_as_their_references_do(samples):
    folder = samples / "data/openscenario"
    variations = [row for row in rows(folder / "index.csv") if row["kind"] == "distribution"]
    assert len(variations) > 30
    for row in variations:
        scene = bridge.load(folder / row["scenario"], seconds=0.2)
        ego = [sample for sample in rows(folder / row["expected"]) if sample["name"] == scene.origin.ego][1]
        speed = np.linalg.norm(np.diff(scene.ego.position, axis=0)) * scene.fps
        assert speed == pytest.approx(abs(float(ego["speed"])), abs=0.05), row["scenario"]
