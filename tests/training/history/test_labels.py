import io
from datetime import date

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from tests.training.history.reading import instant, site
from training.history.edge_list import read_edges
from training.history.label_files import read_intervals, read_labels, read_lessons
from training.history.labels import Labels
from training.tasks.forecast.edges import edge_weights

A, B, C = "2026-03-14 12:00", "2026-03-14 13:00", "2026-03-14 14:00"


@pytest.mark.parametrize(
    "text",
    [
        f"start,end,label\n{A},{B},Cook\n{B},{C},Eat\n",
        "My diary\n\nActivity;From;To;Who\nEat;14.03.2026 13:00;14.03.2026 14:00;me\n"
        ";;;\n Cook ;14.03.26 12:00;14.03.26 13:00;\n",
        f"start,end,label\n{A},{C},Cook\n{B},{C},Eat\nTotal,,2\n",
        f"Start date,End date,Activity\n{A},{B},Cook\n{B},{C},Eat\n",
        "Date;From;To;Activity\n14.03.2026;12:00;13:00;Cook\n14.03.2026;13:00;14:00;Eat\nTotal;;;2\n",
        "Start date,Start time,End date,End time,Label\n"
        "3/14/26,12:00 PM,3/14/26,1:00 PM,Cook\n3/14/26,1:00 PM,3/14/26,2:00 PM,Eat\n",
    ],
)
def test_labels_however_they_are_typed(read, text):
    expected = [(instant(A), instant(B), "Cook"), (instant(B), instant(C), "Eat")]
    assert read_labels(read.file(text), site()).spans() == expected


def test_a_diary_s_night_ends_on_the_next_day(read, capsys):
    text = "date,start,end,label\n2026-03-28,23:00,06:30,Sleep\n2026-03-29,22:00,24:00,Read\n"
    assert read_labels(read.file(text), site("site.timezone=Europe/Berlin")).spans() == [
        (instant("2026-03-28 22:00"), instant("2026-03-29 04:30"), "Sleep"),
        (instant("2026-03-29 20:00"), instant("2026-03-29 22:00"), "Read"),
    ]
    assert "1 row as ending on the next day" in capsys.readouterr().err


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_diary_in_a_workbook(read, date_1904):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "Start", "End", "Label"])
        sheet.write(1, 0, date(2026, 3, 14), book.add_format({"num_format": "dd.mm.yy"}))
        sheet.write_row(1, 1, [12 / 24, 13 / 24], book.add_format({"num_format": "hh:mm"}))
        sheet.write(1, 3, "Cook")
    assert read_labels(read.file(content.getvalue()), site()).spans() == [(instant(A), instant(B), "Cook")]


def test_a_label_that_covers_no_time_is_reported(read, capsys):
    assert read_labels(read.file("start,end,label\n2026-03-14,2026-03-14,Away\n"), site()).spans() == []
    assert "dropped 1 row with the end at the start, the first on line 2" in capsys.readouterr().err


def test_a_teach_file_s_sensors_are_never_passed_over(read):
    def lessons(column):
        return read_lessons(read.file(f"start,end,{column},label\n{A},{B},pump/flow,normal\n"), site())

    assert lessons("Sensor name")[0].sensor == "pump/flow"
    assert read_lessons(read.file(f"start,end,label\n{A},{B},Cook\n"), site())[0].sensor == ""
    with pytest.raises(KithError, match="no column `sensor`; give 'Probe' that name"):
        lessons("Probe")


def test_spellings_of_one_label_are_one_class(read):
    text = "start,end,label\n" + "".join(
        f"{A}:0{n},{A}:0{n + 1},{x}\n" for n, x in enumerate(["eat in.", "Eat_in", "Eat_in"])
    )
    assert read_labels(read.file(text), site()).names == ("Eat_in",)


def test_an_end_settles_the_order_of_day_and_month_for_the_start(read):
    (row,) = read_intervals(read.file("start,end\n02/03/2026,13/03/2026\n"), site(), required=())
    assert row.start == instant("2026-03-02")


def test_an_interval_across_the_repeated_hour(read):
    text = "start,end,label\n2026-10-25 02:40,2026-10-25 02:10,Sleep\n"
    (row,) = read_intervals(read.file(text), site("site.timezone=Europe/Berlin"))
    assert (row.start, row.end) == (instant("2026-10-25 00:40"), instant("2026-10-25 01:10"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"start,end,label\n{A},{B},a\n\n{B},{A},b\n", "line 4: the end .* is before the start"),
        (f"start,end,label\n{A},2026-02-30 10:00,a\n", "line 2: the end '2026-02-30 10:00' is not a time"),
        (f"start,end,label\n{A},,a\n", "line 2: the end '' is not a time"),
        (f"start,end,label\n{A},{B},\n", "line 2: the label is empty"),
        (f"start,end\n{A},{B}\n", "no column `label`"),
        (f"{A},{B},a\n", "column names that has `start`"),
        ("start,end,label\nMonday,Tuesday,a\n", "line 2: the start 'Monday' is not a time"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(read, body, message):
    with pytest.raises(KithError, match=message):
        read_labels(read.file(body), site())


def test_teach_rows_may_overlap_and_keep_their_order(read):
    found = read_intervals(read.file(f"start,end,sensor,label\n{B},{B},a/b,spike\n{A},{C},,normal\n"), site())
    assert [(row.sensor, row.label, row.line) for row in found] == [("a/b", "spike", 2), ("", "normal", 3)]


def test_edges(read):
    assert read_edges(read.file("Source;Target;Weight\na;b;0,5\n"), site()) == [("a", "b", 0.5, 2)]
    assert read_edges(read.file("source,target\na,b\n"), site()) == [("a", "b", 1, 2)]
    with pytest.raises(KithError, match="line 2: the weight"):
        read_edges(read.file("source,target,weight\na,b,near\n"), site())


def test_a_column_that_may_have_been_meant_as_weights_is_mentioned(read, capsys):
    assert read_edges(read.file("from,to,distance\na,b,300\n"), site()) == [("a", "b", 1, 2)]
    assert "left out 'distance'" in capsys.readouterr().err


def test_an_edge_list_names_sensors_as_a_history_may(read):
    sensors, given = [Sensor(name="hall"), Sensor(name="attic")], site("sensors.hall.history_name=TI-1")
    assert edge_weights(read.file("source,target\nti-1,Attic\n"), sensors, given).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(KithError, match="no sensor 'cellar', which line 3 names"):
        edge_weights(read.file("source,target\nhall,attic\nhall,cellar\n"), sensors, given)


@pytest.mark.parametrize("label", ["iced\u00a0up", '"iced\nup"', "iced  up"])
def test_any_space_in_a_label_is_a_plain_one(read, label):
    assert read_intervals(read.file(f"start,end,label\n{A},{B},{label}\n"), site())[0].label == "iced up"


def test_labels_are_not_taken_for_a_history(read):
    with pytest.raises(KithError, match="give it with --labels"):
        read(f"start,end,label\n{A},{B},Cook\n")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12), st.sampled_from("abc")), max_size=8))
def test_the_latest_start_is_in_force(spans):
    labels = Labels.flattened(spans)
    for moment, label in enumerate(labels.at(np.arange(13))):
        covering = sorted((span for span in spans if span[0] <= moment < span[1]), key=lambda s: (s[0], -s[1]))
        assert (labels.names[label] if label >= 0 else None) == (covering[-1][2] if covering else None)
