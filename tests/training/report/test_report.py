import json
import re
from hashlib import sha256

import numpy as np
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import HOUR, iso
from tests.support.browser import NARROW, expect, overflows
from tests.support.commands import kith
from training.config.site import Site
from training.core.loading import load_job
from training.demo.home import FIRST_MONDAY, simulate
from training.report.drawing import Pen
from training.report.pictures import activity
from training.report.recent import replay_end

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
    pairs = zip(titles, pictures["pictures"], strict=True)
    return {title: {each["name"]: each for each in found} for title, found in pairs}


def cut_off(page):
    """The texts that reach past the edge of their card."""
    return page.locator(".card :is(th, td, p, li, summary, .annotation-text)").evaluate_all(
        """all => all.filter(each => each.checkVisibility())
            .filter(each => each.clientWidth && each.scrollWidth > each.clientWidth + 1
                || each.getBoundingClientRect().right > each.closest(".card").getBoundingClientRect().right)
            .map(each => each.textContent)"""
    )


def wide_history(path, rows=600, name="b"):
    """Three temperatures of the simulated home."""
    home = simulate(days=3)
    columns = [home.measured[f"{room}/temperature"][:rows].round(2) for room in ("hall", "living", "bedroom")]
    lines = [",".join(map(str, row)) for row in zip(home.time[:rows] // 10**6, *columns, strict=True)]
    path.write_text("\n".join([f"time,a,{name},c", *lines]))
    return path


@pytest.fixture(scope="module")
def evaluated(home, tmp_path_factory):
    """A day on which one thermometer is silent for three hours, and another reads too high for five.

    That is one of two known incidents. The other does not show in the readings.
    """
    folder, later = tmp_path_factory.mktemp("report"), simulate(days=7)
    hours = (later.time - home.split) / HOUR
    later.measured["living/temperature"][(hours > 3) & (hours < 6)] = float("nan")
    later.measured["bedroom/temperature"][(hours > 12) & (hours < 17)] += 2
    history = later.write_history(folder / "day.csv", home.split, home.split + 24 * HOUR)
    report = folder / "report.html"
    rows = [(12, "bedroom/temperature"), (20, "hall/temperature")]
    lines = [f"{iso(home.split + hour * HOUR)},{iso(home.split + (hour + 3) * HOUR)},{name}" for hour, name in rows]
    (incidents := folder / "incidents.csv").write_text("\n".join(["start,end,sensor", *lines]))
    options = "--labels", home.labels, "--incidents", incidents, "--json", "--report", report
    printed = kith("evaluate", home.bundle(), history, *options).stdout
    return report, json.loads(printed)


def test_the_pictures_show_what_happened(evaluated):
    figures = figures_of(evaluated[0])
    assert list(figures) == PICTURES
    coverage = figures["Coverage and gaps"][""]
    assert coverage["layout"]["annotations"][0]["text"].split() == ["living/temperature", "89%"]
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
    page = visit(report.as_uri(), offline=True, **NARROW)
    expect(page.locator(".js-plotly-plot")).to_have_count(len(PICTURES))
    fill = verdict["scores"]["fill"][0]
    row = page.locator("#scores tr", has_text=fill["name"])
    expect(row).to_contain_text(re.compile(f"{fill['value']:.3g}.*last value: {fill['baseline']:.3g}"))
    expect(page.locator(".task", has_text="Is a sensor lying?")).to_contain_text("faults that were added as a test")
    expect(page.locator("#conclusion h2")).to_have_text(verdict["conclusion"]["headline"])
    expect(page.locator("#findings")).to_contain_text("Without a value: living/temperature")
    assert cut_off(page) == []
    expect(page.locator("#cost")).to_contain_text("of a core")
    forecasts = page.locator(".picture", has_text="Forecasts")
    forecasts.locator("select").select_option("bathroom/humidity")
    expect(forecasts.locator(".ytick").first).to_have_text(re.compile(r"^[3-6]\d"))
    assert not overflows(page)


def test_each_incident_and_alert_is_a_row_that_opens_into_seen_against_expected(evaluated, visit):
    report, verdict = evaluated
    page = visit(report.as_uri())
    expect(page.locator("#conclusion.warning h2")).to_have_text("It missed 1 of 2 incidents")
    expect(page.locator("#incidents .pill")).to_have_text(["missed", re.compile(r"caught (at once|\d+ min late)")])
    expect(page.locator(".alerts .close-up")).to_have_count(len(verdict["alerts"]))
    missed = page.locator("#incidents .close-up").first
    true_alert = page.locator(".alerts .close-up", has_text="known incident").first
    for row, sensor, is_off in ((missed, "hall/temperature", False), (true_alert, "bedroom/temperature", True)):
        row.locator("summary").click()
        expect(row.locator("h4").first).to_have_text(sensor)
        plot = row.locator(".js-plotly-plot").first
        expect(plot.locator(".legendtext")).to_contain_text(["Expected", "Measured"])
        lines = plot.evaluate("plot => plot.data.slice(1).map(({ x, y }) => x.map((time, n) => [time, y[n]]))")
        expected, measured = map(dict, lines)
        furthest = max(measured[time] - expected[time] for time in measured.keys() & expected.keys())
        assert (furthest > 1.5) == is_off


def test_a_training_report_names_the_flaws_and_gives_one_verdict_also_with_long_names(tmp_path, visit):
    simulated = simulate(days=4)
    rooms = "hall", "living", "bedroom", "kitchen"
    names = [f"sensor.aqara_{room}_temperature_and_humidity_sensor_temperature" for room in rooms]
    value = np.column_stack([simulated.measured[f"{room}/temperature"].round(2) for room in rooms])
    value[::33, 0] = -127
    value[200:860, 1] = value[200, 1]
    value[400:688, 2] = np.nan
    lines = [
        ",".join(map(str, (time // 10**6, *row))).replace("nan", "")
        for time, row in zip(simulated.time, value, strict=True)
    ]
    (history := tmp_path / "h.csv").write_text("\n".join([",".join(["time", *names]), *lines]))
    said = kith("train", history, "--task", "anomaly", "-o", tmp_path / "site.kith").stderr
    page = visit((tmp_path / "site.report.html").as_uri(), **NARROW)
    flaws = [
        f"Frozen at one value: {names[1]} for 2.3 days",
        f"Error codes in place of readings: {names[0]} sends -127 in 3%",
        f"Without a value: {names[2]} for 24 h",
    ]
    expect(page.locator("#findings .grave li")).to_contain_text(flaws)
    assert all(flaw in said for flaw in flaws)
    expect(page.locator("#conclusion.warning h2")).to_have_text("It is trained, but check the data")
    expect(page.locator("#conclusion code")).to_contain_text(["kith deploy"])
    assert len(re.findall(r"raised \d+|per week", page.locator("main").inner_text())) == 1
    expect(page.locator("footer code")).to_have_text(sha256((tmp_path / "site.kith").read_bytes()).hexdigest())
    labels = page.locator(".picture", has_text="Coverage").locator(".annotation-text")
    expect(labels).to_have_count(4)
    assert all(sum(room in label for label in labels.all_text_contents()) == 1 for room in rooms)
    assert cut_off(page) == []


def test_no_confusion_matrix_is_made_of_time_that_was_trained_on(home):
    bundle = Bundle.read(home.bundle("activity"))
    job = load_job(Site.load([home.config]), [home.earlier], home.labels, bundle)
    titles = [each.title for each in activity.pictures([("", replay_end(bundle, job))], Pen("UTC"))]
    assert titles == ["Activities"]


def test_training_writes_one_beside_the_bundle_and_markup_stays_text(tmp_path, visit):
    history, bundle = wide_history(tmp_path / "h.csv", name=MARKUP), tmp_path / "site.kith"
    kith("train", history, "--task", "fill", "--set", "fill.steps=5", "--set", f"site.name={MARKUP}", "-o", bundle)
    page = visit((tmp_path / "site.report.html").as_uri())
    expect(page.locator(".eyebrow")).to_contain_text(MARKUP)
    expect(page.locator(".picture", has_text="Neighbours").locator(".textpoint", has_text="<")).to_have_count(1)
    expect(page.locator("#which-time")).to_contain_text("fitted on that time")
    expect(page.locator("#findings")).to_contain_text("A short history: only 2.1 days")
    assert page.locator("main b, main script").count() == 0


def test_the_report_can_be_turned_off_and_its_failure_keeps_the_bundle(tmp_path):
    words = "train", wide_history(tmp_path / "h.csv", 200), "--task", "anomaly", "-o", tmp_path / "site.kith"
    kith(*words, "--no-report")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["h.csv", "site.kith"]
    (tmp_path / "site.kith").unlink()
    (tmp_path / "site.report.html").mkdir()
    assert "the report was not written" in kith(*words).stderr
    assert list(Bundle.read(tmp_path / "site.kith").manifest.tasks) == ["anomaly"]


def test_two_bundles_are_scored_on_the_time_that_is_new_to_both_and_folds_list_all_alerts(tmp_path, visit):
    old, new, report = tmp_path / "old.kith", tmp_path / "new.kith", tmp_path / "both.html"
    for bundle, rows in ((old, 200), (new, 400)):
        kith("train", wide_history(tmp_path / "h.csv", rows), "--task", "anomaly", "--no-report", "-o", bundle)
    history = wide_history(tmp_path / "h.csv")
    both = json.loads(kith("evaluate", old, history, "--against", new, "--json", "--report", report).stdout)
    alone = json.loads(kith("evaluate", new, history, "--json").stdout)
    assert both["against"] | {"conclusion": None} == alone | {"conclusion": None}
    assert both["start"] == alone["start"]
    lines = figures_of(report)["Anomaly score"][""]["data"]
    assert [line["name"] for line in lines] == ["old.kith", "new.kith"]
    assert lines[0]["x"] == lines[1]["x"]
    assert lines[0]["y"] != lines[1]["y"]

    page = visit(report.as_uri(), **NARROW)
    expect(page.locator("main > section").first).to_contain_text(
        re.compile(f"{re.escape(both['advice'])}.*unexplained", re.S)
    )
    expect(page.locator("#comparison th")).to_have_text(["", "old.kith", "new.kith"])
    assert cut_off(page) == []

    rows = history.read_text().splitlines()
    for row in (250, 500):  # one in each fold
        rows[row] = re.sub(",[^,]*", ",-127", rows[row], count=1)
    history.write_text("\n".join(rows))
    kith("evaluate", new, history, "--folds", 2, "--report", report)
    page.reload()
    expect(page.locator("#which-time")).to_contain_text("means over 2 folds")
    expect(page.locator("footer code")).to_have_text(sha256(new.read_bytes()).hexdigest())
    codes = page.locator(".close-up", has_text="error code -127")
    expect(codes).to_have_count(2)
    codes.first.locator("summary").click()
    expect(codes.first.locator(".legendtext")).to_contain_text(["Expected", "Measured"])
    assert "is also an input" in kith("evaluate", new, history, "--report", history, exits=2).stderr


def test_a_history_of_one_reading_gets_a_report(tmp_path):
    (history := tmp_path / "h.csv").write_text(f"time,sensor,value\n{FIRST_MONDAY // 10**6},t,1\n")
    kith("train", history, "-o", tmp_path / "site.kith")
    assert list(figures_of(tmp_path / "site.report.html")) == ["Coverage and gaps"]
