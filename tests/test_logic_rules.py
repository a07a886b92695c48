"""The logic example, against the same rules written as set comprehensions."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytestmark = pytest.mark.usefixtures("backend")

example = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / "logic_rules.py")))
people = st.sampled_from(example.PEOPLE)


@given(st.sets(st.tuples(people, people), min_size=1, max_size=9), st.sets(st.tuples(people), min_size=1))
def test_crisp_facts_give_ordinary_logic(parent, musician):
    sibling = {(x, y) for p, x in parent for q, y in parent if p == q and x != y}
    ancestor = set(parent)
    while longer := {(x, z) for x, y in ancestor for w, z in parent if y == w} - ancestor:
        ancestor |= longer
    expected = {
        "grandparent": {(x, z) for x, y in parent for w, z in parent if y == w},
        "sibling": sibling,
        "cousin": {(x, y) for p, x in parent for q, y in parent if (p, q) in sibling},
        "ancestor": ancestor,
        "raised_musicians": {(x,) for x, _ in parent if all((y,) in musician for p, y in parent if p == x)},
    }
    derived = example.derive(*(example.predicate(dict.fromkeys(facts, 1.0)) for facts in (parent, musician)))
    assert {name: example.facts_of(truth) for name, truth in derived.items()} == {
        name: dict.fromkeys(facts, 1.0) for name, facts in expected.items()
    }


def test_a_chain_rests_on_each_of_its_links():
    slopes = {("Ada", "Ben"): 0.9 * 0.6, ("Ben", "Dan"): 0.6, ("Dan", "Finn"): 0.9}
    assert example.evidence("ancestor", "Ada", "Finn") == pytest.approx(slopes)


def test_uncertain_conclusions_are_printed(capsys):
    example.main([])
    lines = capsys.readouterr().out.splitlines()
    assert {"  0.54  ancestor(Ada, Finn)", "  0.70  raised_musicians(Ada)", "  0.90  cousin(Dan, Eve)"} <= set(lines)
