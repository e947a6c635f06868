import pytest

from edge_runtime.agent.config import load_config
from edge_runtime.errors import KithError
from edge_runtime.times import Duration
from training.config.site import Site


@pytest.mark.parametrize(
    ("given", "seconds"), [(90, 90), ("1.5", 1.5), ("250ms", 0.25), ("1h 30m", 5400), ("2 D", 172800)]
)
def test_durations(given, seconds):
    assert Duration.parse(given) == seconds


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[site]\nstpe = 5", "site.toml: site: unknown key `stpe`"),
        ('[sensors."a/b"]\nkind = "switch"', 'sensors."a/b".kind: .switch. is not one of its choices; write .*"state"'),
        ('[history]\ndecimal = ","', 'history.decimal: .*; write "comma" or "point"$'),
        ('[[alerts.rules]]\nseverity = "high"', 'severity: .*; write "critical" or "info" or "warning"$'),
        ('[activity]\nclock = "no"', "write true or false"),
        ('[history]\nfiles = "a.csv"', r"history.files: .*\[brackets]"),
        ('[sensors.a]\nmax_age = "soon"', "'soon' is not a duration"),
        ("[forcast]", "unknown key `forcast`"),
        ("[fill]\nsetps = 1", "fill: unknown key `setps`"),
        ('[site]\ntimezone = "CEST+2"', "not a time zone"),
        ("[site\n", "line 1"),
        ('[history]\nfiles = ["C:\\Users\\a.csv"]', "line 2.*'single quotes'"),
        ("[alerts]\nfalse_alarms_per_week = inf", "alerts.false_alarms_per_week: inf is not a finite number"),
        ("[[alerts.rules]]\nabove = nan", "alerts.rules.above: nan is not a finite number"),
        ("[sensors.a]\nlow = -12\nhigh = -25", "`low` is above `high`"),
        pytest.param("a." * 100_000 + "a = 1", "nested 32 deep", id="dotted key"),
        pytest.param("[" + '"a" . ' * 100_000 + "a]", "nested 32 deep", id="dotted table"),
        pytest.param("x = " + "{a.a.a.a.a.a.a.a = " * 200 + "1" + "}" * 200, "nested 32 deep", id="inline tables"),
        pytest.param("x = " + "[" * 5000, "nested 32 deep", id="lists"),
        pytest.param("x = " + "9" * 5000, "not valid TOML", id="long number"),
    ],
)
def test_a_mistake_in_site_toml_is_named(tmp_path, text, complaint):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(KithError, match=complaint):
        Site.load([tmp_path / "site.toml"])


@pytest.mark.parametrize("override", ["a." * 3000 + "a=1", "a=" + "[" * 3000], ids=["key", "value"])
def test_a_deeply_nested_override_is_refused(override):
    with pytest.raises(KithError, match="--set: keys may be nested"):
        Site.load([], [override])


def test_a_mistake_in_one_of_several_named_tables_is_named():
    with pytest.raises(KithError, match=r'brokers\."lora"\.qos: .*got `str`; write 0 or 1$'):
        load_config(None, ["brokers.plant.qos=0", 'brokers.lora.qos="1"'])


def test_set_overrides_one_key_and_leaves_its_neighbours(tmp_path):
    (tmp_path / "site.toml").write_text('\ufeff[sensors."a/b"]\nunit = "W"\nhigh = 5', "utf-8")
    site = Site.load([tmp_path / "site.toml"], ['sensors."a/b".high=7', "site.timezone=Europe/Berlin"])
    assert (site.sensors["a/b"].unit, site.sensors["a/b"].high, site.timezone) == ("W", 7, "Europe/Berlin")


def test_the_command_lines_url_keeps_the_files_login(tmp_path):
    (tmp_path / "gateway.toml").write_text('[broker]\nurl = "mqtt://old"\nusername = "gw"')
    broker = load_config(tmp_path / "gateway.toml", url="mqtts://u:secret@new").broker
    assert (str(broker.address), broker.username) == ("new:8883", "gw")


def test_a_misspelt_open_command_is_refused():
    with pytest.raises(KithError, match=r"open_commands.*'taech' is not one of its choices; write .*\"teach\""):
        load_config(None, ['open_commands=["ack", "taech"]'])
