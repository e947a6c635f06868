import pytest

from edge_runtime.errors import KithError
from tests.training.history.reading import clocks, instant, noted, rows, site, stamp, wide
from training.config.site import Site
from training.history.read import read_history
from training.history.typed_time import parse_time

BERLIN = "site.timezone=Europe/Berlin"
LOCAL = [
    *("2026-03-14 14:05:00", "2026-03-14T14:05", "2026/3/14 14:05", "14.03.2026 14:05", "14/03/26 14:05:00"),
    *("3/14/2026 2:05:00 PM", "3/14/2026, 2:05pm", "14-Mar-26 14:05:00", "14 March 2026 14:05", "20260314140500"),
    *("Mar 14, 2026 2:05 PM", " 2026-03-14  14:05:00,000 ", "46095.58680556", "46095.586806"),
]
ZONED = [
    *("2026-03-14T13:05:00Z", "2026-03-14 13:05:00 UTC", "2026-03-14T18:35:00+05:30", "2026-03-14 08:05:00-0500"),
    *("2026-03-14T14:05:00.000000Z+0100", "2026-03-14T13:05:00.000000000Z", "2026-03-14 14:05:00+01"),
    *("1773493500", "1773493500000", "1773493500000000000", "1.7734935E+12", "20260314T130500Z"),
]


def table(times, header="time"):
    return f"{header}\ta\n" + "".join(f"{time}\t{number}.5\n" for number, time in enumerate(times))


def night(*times):
    return [f"2026-10-25 {time}" for time in times]


@pytest.mark.parametrize("text", LOCAL + ZONED)
def test_every_spelling_is_the_same_instant(read, text):
    assert rows(read(table([text]), BERLIN))[0][0] == "2026-03-14 13:05:00"
    assert parse_time(text, site(BERLIN)) == instant("2026-03-14 13:05")


@pytest.mark.parametrize(
    "times",
    [
        ["2026-03-14 23:00", "2026-03-14 24:00", "2026-03-15 01:00"],
        ["2026-03-14T23:00:00Z", "2026-03-14T24:00:00Z", "2026-03-15T01:00:00Z"],
        ["14/03/2026 23:00:00", "14/03/2026 24:00:00", "15/03/2026 01:00:00"],
        ["2026031423", "2026031500", "2026031501"],
    ],
)
def test_hours_as_meters_and_weather_services_write_them(read, times):
    expected = ["2026-03-14 23:00:00", "2026-03-15 00:00:00", "2026-03-15 01:00:00"]
    assert [time for time, *_ in rows(read(table(times)))] == expected


def test_seconds_that_begin_like_an_hour_stay_seconds(read):
    assert rows(read(table(["2026031422", "2026031482"])))[0][0] == "2034-03-15 10:30:22"


def test_spellings_may_change_within_a_file(read):
    times = ["2026-03-14 14:05:00", "2026-03-14 14:05:00.25", "2026-03-14 14:05:00.500", "2026-03-14 14:05:00.500250"]
    found = rows(read(table([*times, "2026-03-14 14:05:01+00:00", "2026-03-15"]), BERLIN))
    expected = ["13:05:00", "13:05:00.250000", "13:05:00.500000", "13:05:00.500250", "14:05:01", "23:00:00"]
    assert [time[11:] for time, *_ in found] == expected


@pytest.mark.parametrize(("header", "clock"), [("time_utc", "14:05"), ("Date Time, GMT-05:00", "19:05")])
def test_the_column_may_name_its_zone(read, header, clock):
    assert clocks(read(table(LOCAL[:1], header), BERLIN)) == [clock]


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (["02/03/2026 10:00", "13/03/2026 10:00"], "2026-03-02"),
        (["02/03/2026 10:00", "02/13/2026 10:00"], "2026-02-03"),
        (["02/03/2026 22:00", "02/03/2026 23:00", "03/03/2026 00:00"], "2026-03-02"),
        (["02/03/2026 22:00", "02/03/2026 23:00", "02/04/2026 00:00"], "2026-02-03"),
        (["02.03.2026 10:00"], "2026-03-02"),
    ],
)
def test_the_file_shows_whether_the_day_comes_first(read, times, first):
    assert rows(read(table(times)))[0][0][:10] == first


@pytest.mark.parametrize("times", [["02/03/2026 10:00", "02/03/2026 11:00"], ["02/03/2026", "03/03/2026"]])
def test_dates_that_could_be_either_need_the_option(read, times):
    with pytest.raises(KithError, match=r"02/03/2026.*history\.date_order=day"):
        read(table(times))
    assert rows(read(table(times), "history.date_order=month"))[0][0][:10] == "2026-02-03"


def test_mixed_orders_are_refused(read):
    with pytest.raises(KithError, match="others the month"):
        read(table(["13/03/2026", "03/14/2026"]))


@pytest.mark.parametrize(
    ("local", "utc"),
    [
        (
            ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"],
            ["23:30", "00:00", "00:30", "01:00", "01:30", "02:00"],
        ),
        (
            ["03:00", "02:30", "02:00", "02:30", "02:00", "01:30"],
            ["23:30", "00:00", "00:30", "01:00", "01:30", "02:00"],
        ),
        (["01:00", "02:00", "02:00", "03:00"], ["23:00", "00:00", "01:00", "02:00"]),
        (["02:30", "02:45", "02:30"], ["00:30", "00:45", "01:30"]),
        (["01:45", "02:00", "02:15"], ["23:45", "00:00", "00:15"]),
        (["02:30", "02:45", "03:00"], ["01:30", "01:45", "02:00"]),
    ],
)
def test_row_order_tells_the_passes_of_a_repeated_hour_apart(read, local, utc):
    assert clocks(read(table(night(*local)), BERLIN)) == utc


def test_a_repeated_hour_in_long_files_whether_by_time_or_by_sensor(read):
    lines = [f"{time},{name},{n}\n" for n, time in enumerate(night("02:10", "02:40", "02:20")) for name in "ab"]
    for ordered in (lines, lines[::2] + lines[1::2]):
        loaded = read("time,sensor,value\n" + "".join(ordered), BERLIN)
        assert clocks(loaded) == ["00:10", "00:10", "00:40", "00:40", "01:20", "01:20"]


@pytest.mark.parametrize("local", [["01:00", "02:30", "04:00"], ["01:00", "02:30:05", "02:30:04", "04:00"]])
def test_a_lone_pass_needs_the_option(read, local):
    with pytest.raises(KithError, match=r"line 3.*happened twice.*history\.repeated_hour"):
        read(table(night(*local)), BERLIN)
    assert clocks(read(table(night(*local)), BERLIN, "history.repeated_hour=second"))[1] == "01:30"


def test_a_time_that_never_happened_names_the_zone(read):
    with pytest.raises(KithError, match=r"line 2.*never happened in Europe/Berlin.*site\.timezone"):
        read(table(["2026-03-29 02:30"]), BERLIN)


def test_a_clock_change_of_another_zone_than_the_workstations_is_refused(read, monkeypatch):
    monkeypatch.setattr("training.config.site.get_localzone_name", lambda: "UTC")
    with pytest.raises(KithError, match=r"line 4.*site\.timezone=Europe/Berlin"):
        read_history([read.file(table(night("02:30", "02:45", "02:30")))], Site.load())


def test_rows_from_before_the_clock_was_set_are_dropped(read):
    loaded = read(table(["1970-01-01 00:00:07", "2026-03-14 10:00", "2026-03-14 10:01"]))
    assert clocks(loaded) == ["10:00", "10:01"]
    assert noted(loaded, "1970")


@pytest.mark.parametrize(("text", "message"), [("noon", "not a time"), ("", "not a time"), ("1/2/2026", "date_order")])
def test_a_typed_time_that_is_unclear_is_quoted_back(text, message):
    with pytest.raises(KithError, match=f"^'{text}': .*{message}"):
        parse_time(text, site())


@pytest.mark.parametrize("wrong", ["2000-01-01", "2099-01-01"])
def test_training_drops_a_reading_that_is_years_from_the_rest(read, wrong):
    text = wide(a=range(200)) + f"\n{wrong} 00:00:00,7\n"
    loaded = read(text, for_training=True)
    assert loaded.history.readings.value.tolist() == [*range(200)]
    assert f"1 reading dated over a year from all the rest, such as {wrong}" in loaded.notes[-1]
    assert len(read(text).history.readings) == 201  # as for `kith convert`


def test_two_campaigns_years_apart_are_both_kept_and_the_time_between_is_not_usual(read):
    days = [*range(200), *range(900, 1100)]
    text = "time,a\n" + "".join(f"{stamp(86400 * day)},{n}\n" for n, day in enumerate(days))
    history = read(text, for_training=True).history
    assert len(history.readings) == 400
    assert history.sensors[0].usual == pytest.approx((4, 199, 395), abs=1)


@pytest.mark.parametrize(
    "text",
    [
        "time;a\n14.03.2026 14.05;1",
        "time;a\n2026-03-14_14-05-00;1",
        "time;a\n14.03.2026 - 14:05 Uhr;1",
        "time;a\n3/14/2026 2:05 p.m.;1",
        "Date;Time;a\n14/03/2026;14.05.00;1",
        "Time;Date;a\n14.05.00;14.03.26;1",
        "From (time);From (date);a\n14:05;14/03/2026;1",
        "Date;Heure;a\n14/03/2026;14h05;1",
        "Date;Hour;a\n20260314;1405;1",
        "year;month;day;hour;minute;a\n2026;3;14;14;5;1",
        "#YY  MM DD hh mm  a\n2026 03 14 14 05  1",
        "STATIONS_ID;MESS_DATUM;a\n433;202603141405;1",
    ],
)
def test_other_ways_to_give_a_time(read, text):
    assert rows(read(text)) == [("2026-03-14 14:05:00", "a", 1)]


@pytest.mark.parametrize(
    ("times", "order", "first"),
    [
        (["26.03.08 23:00", "26.03.09 00:00"], "year", "2026-03-08"),
        (["26/03/08 23:00", "26/03/09 00:00"], "year", "2026-03-08"),
        (["03.08.2026 23:00", "03.09.2026 00:00"], "month", "2026-03-08"),
        (["03.08.26 23:00", "03.09.26 00:00"], "month", "2026-03-08"),
    ],
)
def test_the_order_that_makes_the_days_follow_on_is_taken_and_said(read, times, order, first):
    loaded = read(table(times))
    assert rows(loaded)[0][0][:10] == first
    assert noted(loaded, f"with the {order} first")


def test_a_stated_order_is_obeyed_and_its_jumps_are_said(read):
    assert rows(read(table(["03.08.2026 10:00"]), "history.date_order=month"))[0][0][:10] == "2026-03-08"
    assert rows(read(table(["26.03.08 10:00"]), "history.date_order=year"))[0][0][:10] == "2026-03-08"
    assert noted(read(table(["26.03.08 23:00", "26.03.09 00:00"]), "history.date_order=day"), "the days jump")


@pytest.mark.parametrize("times", [["03.01.2026", "03.02.2026", "03.03.2026"], ["26.03.08 10:00", "26.03.08 11:00"]])
def test_dots_do_not_settle_what_is_in_doubt(read, times):
    with pytest.raises(KithError, match=r"history\.date_order=day"):
        read(table(times))


def test_monthly_readings_with_dots_are_read_and_said(read):
    assert noted(read(table(["01.01.2026", "01.02.2026", "01.03.2026"])), "as 1 January 2026")
