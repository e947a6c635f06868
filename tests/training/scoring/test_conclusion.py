import pytest
from msgspec.structs import replace

from training.scoring.conclusion import AlertSummary, UnexplainedRate, conclude
from training.scoring.incidents import Catch


def summary(count=1, days=21, **changes):
    rate = UnexplainedRate(count=count, days=days, budget=1)
    sound = AlertSummary(
        unexplained=rate, explained=0, open_share=0.01, judged_share=1, days_without_data=0, has_models=True
    )
    return replace(sound, **changes)


@pytest.mark.parametrize(
    ("given", "tone", "said"),
    [
        (summary(), "good", "0.33 a week, within the budget"),
        (summary(explained=40), "good", "not charged for 40 other alerts"),
        (summary(0, 0.125), "unknown", "too little data"),
        (summary(9, 0.125), "unknown", "too little data"),
        (summary(0, 4, days_without_data=28), "unknown", "no data for 28 days"),
        (summary(1, 5.5), "unknown", "too little time to hold it"),
        (summary(4), "unknown", "no more than chance"),
        (summary(9), "warning", "3 a week, over the budget"),
        (summary(9, 2), "warning", "over the budget"),
        (summary(open_share=1), "warning", "open for 100% of the time"),
        (summary(0, judged_share=0.2), "unknown", "only 20% of the time"),
        (summary(0, has_models=False), "unknown", "no model"),
    ],
)
def test_a_conclusion_is_good_only_where_the_data_shows_it(given, tone, said):
    conclusion = conclude(given, None)
    assert conclusion.tone == tone
    assert said in " ".join([conclusion.headline, *conclusion.reasons])
    assert conclusion.actions


def test_a_missed_incident_comes_first_and_chance_is_owned_up_to():
    conclusion = conclude(summary(), Catch(8, 5, 0, 0, by_chance=4.5))
    assert (conclusion.tone, conclusion.headline) == ("warning", "It missed 3 of 8 incidents")
    assert "4.5" in conclusion.reasons[1]
