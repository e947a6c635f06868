import json
import re

import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import HOUR
from tests.support.browser import PHONE, expect, overflows
from tests.support.commands import kith
from training.demo.home import FIRST_MONDAY, simulate

PICTURES = [
    "Neighbours",
    "Coverage and gaps",
    "Activities",
    "Which activities are confused",
    "Anomaly score",
    "The days at a glance",
    "Sensor faults",
    "Filled gaps",
    "Forecasts",
]
MARKUP = "</script><script>alert(1)</script><b>x</b>"


def figures_of(path):
    """By the picture's title, then the figure's name."""
    text = path.read_text("utf-8")
    titles = re.findall(r'picture">\s*<div class="row spread">\s*<h3>(.*?)</h3>', text)
    pictures = json.loads(re.search(r'id="figures">(.*?)</script>', text)[1])
    return {title: {each["name"]: each for each in found} for title, found in zip(titles, pictures, strict=True)}


def wide_history(path, rows=600, name="b"):
    """Three temperatures of the simulated home."""
    home = simulate(days=3)
    columns = [home.measured[f"{room}/temperature"][:rows].round(2) for room in ("hall", "living", "bedroom")]
    lines = [",".join(map(str, row)) for row in zip(home.time[:rows] // 10**6, *columns, strict=True)]
    path.write_text("\n".join([f"time,a,{name},c", *lines]))
    return path


@pytest.fixture(scope="module")
def evaluated(home, tmp_path_factory):
    """A day on which one thermometer is silent for three hours, and another reads too high for five."""
    folder, later = tmp_path_factory.mktemp("report"), simulate(days=7)
    hours = (later.time - home.split) / HOUR
    later.measured["living/temperature"][(hours > 3) & (hours < 6)] = float("nan")
    later.measured["bedroom/temperature"][(hours > 12) & (hours < 17)] += 2
    history = later.write_history(folder / "day.csv", home.split, home.split + 24 * HOUR)
    report = folder / "report.html"
    printed = kith("evaluate", home.bundle(), history, "--labels", home.labels, "--json", "--report", report).stdout
    return report, json.loads(printed)


def test_the_pictures_show_what_happened(evaluated):
    figures = figures_of(evaluated[0])
    assert list(figures) == PICTURES
    coverage = figures["Coverage and gaps"][""]
    assert coverage["layout"]["yaxis"]["ticktext"][0].split() == ["living/temperature", "88%"]
    assert any(re.fullmatch("Found: .* in bedroom/temperature", name) for name in figures["Sensor faults"])
    _, estimate, _ = figures["Filled gaps"]["Real gap: living/temperature"]["data"]
    assert "2026-01-10 03:10" < estimate["x"][0] < estimate["x"][-1] < "2026-01-10 06:00"
    assert any(name.startswith("Test: ") for name in figures["Filled gaps"])
    shaded = [shape for shape in figures["Anomaly score"][""]["layout"]["shapes"] if shape["name"] == "Alert"]
    assert any(shape["x0"] < "2026-01-10 13:00" < shape["x1"] for shape in shaded)
    score = figures["Anomaly score"][""]
    assert score["layout"]["yaxis"]["type"] == "log"
    assert 10 ** score["layout"]["yaxis"]["range"][1] > max(filter(None, score["data"][0]["y"]))
    confusion = figures["Which activities are confused"][""]["data"][0]["z"]
    assert all(98 <= sum(row) <= 102 for row in confusion)
    assert confusion[0][0] > 60


def test_it_opens_offline_with_the_printed_figures_and_fits_a_phone(evaluated, visit):
    report, verdict = evaluated
    page = visit(report.as_uri(), offline=True, **PHONE)
    expect(page.locator(".js-plotly-plot")).to_have_count(len(PICTURES))
    fill = verdict["scores"]["fill"][0]
    card = page.locator(".verdict", has_text="silent sensor read")
    expect(card).to_contain_text(f"{fill['value']:.3g}")
    expect(card).to_contain_text(f"Baseline (last value): {fill['baseline']:.3g}")
    expect(page.locator(".verdict", has_text="How many a week?")).to_contain_text(f"{verdict['alerts_per_week']:.3g}")
    expect(page.locator(".alerts tbody tr")).to_have_count(len(verdict["alerts"]))
    message = page.locator(".alerts .wordy").first.bounding_box()
    assert message["x"] + message["width"] <= page.viewport_size["width"]
    expect(page.locator("#findings")).to_contain_text("Often without a value: living/temperature")
    expect(page.locator("#cost")).to_contain_text("of a core")
    forecasts = page.locator(".picture", has_text="Forecasts")
    forecasts.locator("select").select_option("bathroom/humidity")
    expect(forecasts.locator(".ytick").first).to_have_text(re.compile(r"^[3-6]\d"))
    assert not overflows(page)


def test_training_writes_one_beside_the_bundle_and_markup_stays_text(tmp_path, visit):
    history, bundle = wide_history(tmp_path / "h.csv", name=MARKUP), tmp_path / "site.kith"
    kith("train", history, "--task", "fill", "--set", "fill.steps=5", "--set", f"site.name={MARKUP}", "-o", bundle)
    page = visit((tmp_path / "site.report.html").as_uri())
    expect(page.locator(".eyebrow")).to_contain_text(MARKUP)
    expect(page.locator(".picture", has_text="Neighbours").locator(".textpoint", has_text=MARKUP)).to_have_count(1)
    expect(page.locator("#which-time")).to_contain_text("fitted on that time")
    expect(page.locator("#findings")).to_contain_text("The history is only 2.1 days long")
    assert page.locator("main b, main script").count() == 0


def test_the_report_can_be_turned_off_and_its_failure_keeps_the_bundle(tmp_path):
    words = "train", wide_history(tmp_path / "h.csv", 200), "--task", "anomaly", "-o", tmp_path / "site.kith"
    kith(*words, "--no-report")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["h.csv", "site.kith"]
    (tmp_path / "site.kith").unlink()
    (tmp_path / "site.report.html").mkdir()
    assert "the report was not written" in kith(*words).stderr
    assert list(Bundle.read(tmp_path / "site.kith").manifest.tasks) == ["anomaly"]


def test_two_bundles_are_scored_on_the_time_that_is_new_to_both(tmp_path):
    old, new, report = tmp_path / "old.kith", tmp_path / "new.kith", tmp_path / "both.html"
    for bundle, rows in ((old, 200), (new, 400)):
        kith("train", wide_history(tmp_path / "h.csv", rows), "--task", "anomaly", "--no-report", "-o", bundle)
    history = wide_history(tmp_path / "h.csv")
    both = json.loads(kith("evaluate", old, history, "--against", new, "--json", "--report", report).stdout)
    alone = json.loads(kith("evaluate", new, history, "--json").stdout)
    assert both["against"] == alone
    assert both["start"] == alone["start"]
    lines = figures_of(report)["Anomaly score"][""]["data"]
    assert [line["name"] for line in lines] == ["old.kith", "new.kith"]
    assert lines[0]["x"] == lines[1]["x"]
    assert lines[0]["y"] != lines[1]["y"]

    kith("evaluate", new, history, "--folds", 2, "--report", report)
    assert "means over 2 folds" in report.read_text("utf-8")
    assert "is also an input" in kith("evaluate", new, history, "--report", history, exits=2).stderr


def test_a_history_of_one_reading_gets_a_report(tmp_path):
    (history := tmp_path / "h.csv").write_text(f"time,sensor,value\n{FIRST_MONDAY // 10**6},t,1\n")
    kith("train", history, "-o", tmp_path / "site.kith")
    assert list(figures_of(tmp_path / "site.report.html")) == ["Coverage and gaps"]
