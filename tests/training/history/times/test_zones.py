"""A stated zone is obeyed, wherever it stands."""

import pytest

from edge_runtime.errors import KithError
from tests.training.history.reading import clocks, noted, sensors

TOKYO = "site.timezone=Asia/Tokyo"
AT_13_05_UTC = [
    "time;a\n2026-03-14 08:05 EST;1",
    "time;a\n14-Mar-26 9:05:00 AM EDT;1",
    "time;a\n14.03.2026 14:05 UTC+1;1",
    "time;a\n2026-03-14 09:05 America/New_York;1",
    "time;a\n2026-03-14T14:05+01:00[Europe/Berlin];1",
    "time;a\nSat, 14 Mar 2026 14:05:00 +0100;1",
    "time;a\nSat Mar 14 14:05:00 CET 2026;1",
    "time;a\nSat Mar 14 2026 14:05:00 GMT+0100 (Central European Standard Time);1",
    "date;time;a\n2026-03-14;14:05 CET;1",
    "time;tz;a\n2026-03-14 14:05;Europe/Berlin;1",
    "time;a;UTC offset\n2026-03-14 08:05;1;-5",
    "time;zone;a\n2026-03-14 18:35;+05:30;1",
    "Date-Time (EST/EDT);a\n2026-03-14 09:05;1",
    "Date;Time (PST);a\n2026-03-14;05:05;1",
    "Time zone: Europe/Berlin\ntime;a\n2026-03-14 14:05;1",
    "time;a;time_utc\n2026-03-14 14:05;1;2026-03-14 13:05",
    "Date Local;Time Local;Date GMT;Time GMT;a\n2026-03-14;07:05;2026-03-14;13:05;1",
    "time;a;epoch\n2026-03-14 14:05;1;1773493500",
    "time;tz;a\n2026-03-14 13:05Z;Europe/Berlin;1",
]


@pytest.mark.parametrize("text", AT_13_05_UTC)
def test_the_file_s_zone_wins_over_the_site_s(read, text):
    loaded = read(text, TOKYO)
    assert (clocks(loaded), list(sensors(loaded))) == (["13:05"], ["a"])


@pytest.mark.parametrize("zones", [("CEST", "CEST", "CET", "CET"), ("Europe/Berlin",) * 4])
def test_the_night_that_daylight_saving_ends(read, zones):
    times = zip(("01:30", "02:30", "02:30", "03:30"), zones, strict=True)
    text = "time,a\n" + "".join(f"2026-10-25 {time} {zone},1\n" for time, zone in times)
    assert clocks(read(text, TOKYO)) == ["23:30", "00:30", "01:30", "02:30"]


def test_devices_in_several_zones(read):
    text = "time,timezone,device,a\n2026-03-14 14:05,Europe/Berlin,x,1\n2026-03-14 09:05,America/New_York,y,2\n"
    assert clocks(read(text)) == ["13:05", "13:05"]


def test_an_abbreviation_with_several_meanings_has_the_site_s(read):
    assert clocks(read("time,a\n2026-03-14 21:05 CST,1", "site.timezone=Asia/Shanghai")) == ["13:05"]
    assert clocks(read("time,a\n2026-03-14 18:35 IST,1", "site.timezone=Asia/Kolkata")) == ["13:05"]
    with pytest.raises(KithError, match="'IST' is unknown, or has several meanings"):
        read("time,a\n2026-03-14 18:35 IST,1")


def test_what_only_looks_like_a_zone_is_none(read):
    assert clocks(read("time,leak,a\n2026-03-14 22:05,WEST,1", TOKYO)) == ["13:05", "13:05"]
    assert clocks(read("Time zone: (UTC+09:00) Osaka\ntime,a\n2026-03-14 22:05,1", TOKYO)) == ["13:05"]
    assert noted(read("time,timezone,a\n2026-03-14 22:05,Romance Standard Time,1"), "CHECK: 'timezone' has zones")
