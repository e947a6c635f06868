import tomllib

import pytest

from tests.support.paths import ROOT
from training.config.editing import edited

HOME = (ROOT / "configs/home.toml").read_text("utf-8")
FREEZER = "sensors", "freezer/temperature"


def test_a_changed_value_keeps_its_comment_and_all_else_stays():
    assert edited(HOME, {(*FREEZER, "high"): -15}) == HOME.replace("high = -12 ", "high = -15 ")
    assert edited(HOME, {(*FREEZER, "high"): -12.0, ("absent", "key"): None}) == HOME


@pytest.mark.parametrize(
    "text",
    [
        "",
        '[sensors.a]\nlow = 1 # mine\n[alerts]\n[sensors."b.c"]\nlow = 2',
        "sensors = { a = { low = 1 } } # mine\n",
        "sensors.a.low = 1 # mine\n",
        'note = """\n\n# mine\n[a]\n\n# mine"""\n',
        "[sensors]\na.low = 1 # mine\r\n",
    ],
)
def test_it_writes_into_any_way_of_spelling_a_table(text):
    odd = 'x"]\n[site]\\'
    changes = {("sensors", "a", "high"): 5, ("sensors", odd, "source"): {"topic": odd}, ("site", "name"): "n"}
    expected = tomllib.loads(text) | {"site": {"name": "n"}}
    expected.setdefault("sensors", {}).setdefault("a", {})["high"] = 5
    expected["sensors"][odd] = {"source": {"topic": odd}}
    result = edited(text, changes)
    assert tomllib.loads(result) == expected
    assert result.count("# mine") == text.count("# mine")


def test_rules_are_added_changed_and_removed_with_their_comments_kept():
    text = '[[alerts.rules]]\nname = "a"\nabove = 1 # why\nbelow = 0\n\n[[alerts.rules]]\nname = "b"\n'
    rules = [{"name": "a", "above": 2}, {"name": "c", "between": ["23:00", "05:00"]}]
    result = edited(text, {("alerts", "rules"): rules})
    assert (
        tomllib.loads(result) == tomllib.loads(edited("", {("alerts", "rules"): rules})) == {"alerts": {"rules": rules}}
    )
    assert "above = 2 # why" in result


def test_a_comment_above_a_heading_stays_with_that_table():
    tables = {
        "alerts": "[alerts]\nbudget = 1\n",
        "a": "# About a.\n[sensors.a] # same line\nsource.topic = 't'\n",
        "b": "# Loose.\n\n# About b,\n# at length.\n[sensors.b]\nlow = 1\n",
        "c": "# About c.\n[sensors.c]\n",
    }
    changes = {("alerts", "rules"): [{"name": "r"}], ("sensors", "a", "high"): 5, ("sensors", "b"): None}
    result = edited("\n".join([*tables.values(), "# The end.\n"]), changes | {("sensors", "c", "low"): 2})
    assert tomllib.loads(result)["sensors"] == {"a": {"source": {"topic": "t"}, "high": 5}, "c": {"low": 2}}
    assert "# About a.\n[sensors.a] # same line\n" in result
    assert f"\n\n{tables['c']}low = 2\n" in result
    assert result.endswith("\n\n# The end.\n")
    assert "# Loose." in result
    assert "About b" not in result
