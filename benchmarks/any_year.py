"""Runs the state machine of tests/support/alert_machine.py for long: python -m benchmarks.any_year [RUNS] [SEED]"""

import logging
import sys
import time

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.support.alert_machine import AlertMachine

STEPS = 150


class CountingMachine(AlertMachine):
    """Adds up what all runs did, to show that they were not idle."""

    runs = 0
    announcements = 0
    connections = 0

    def teardown(self) -> None:
        log = self.gateway.broker.log
        CountingMachine.announcements += len(self.gateway.news())
        CountingMachine.connections += log.count(("kith/gw/availability", b"online"))
        CountingMachine.runs += 1
        if CountingMachine.runs % 25 == 0:
            print(f"{CountingMachine.runs} runs", file=sys.stderr)
        super().teardown()


def main(runs: int = 300, first_seed: int = 0) -> None:
    logging.disable()
    chosen = settings(
        max_examples=runs,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking so long a run takes many minutes; the failing one is printed whole
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(first_seed)(CountingMachine), settings=chosen)
    print(
        f"{CountingMachine.runs} runs of up to {STEPS} steps agree with the model: "
        f"{CountingMachine.connections} connections, "
        f"{CountingMachine.announcements} announcements, {time.process_time():.0f} CPU seconds"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
