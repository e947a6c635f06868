from tests.support.commands import kith


def test_every_scene_of_the_demo_gets_its_answer():
    shown = kith("demo", "--seconds", 1).stdout
    for answer in (
        "Someone left the home at night. [rule]",
        "living/temperature has sent nothing",
        "living/temperature would read",
        "[faults]",
        "[anomaly]",
        "[forecast]",
        "Cooking",
    ):
        assert answer in shown, shown
