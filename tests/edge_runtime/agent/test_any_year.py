"""Readings, kills, restarts, clock steps, outages, updates and snoozes in any order. benchmarks/ runs this for long."""

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.alert_machine import AlertMachine


def test_limit_and_silence_alerts_are_those_of_a_plain_model():
    run_state_machine_as_test(
        AlertMachine, settings=settings(max_examples=12, stateful_step_count=40, report_multiple_bugs=False)
    )
