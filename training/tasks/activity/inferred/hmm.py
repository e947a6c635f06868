"""A hidden Markov model of one home, fitted by expectation maximisation from priors that its sensors' roles give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.roles import EXITS, Role
from training.tasks.activity.inferred.evidence import SlotEvidence
from training.tasks.activity.inferred.states import HomeStates

_IMPOSSIBLE = -30.0
_LEAST_LOG_LIKELIHOOD = -40.0
_RESCALE_EVERY = 4
_DWELT_AT = 0.25
"""A sensor with this rate in a situation is where that situation takes place, so its level counts."""


@dataclass(frozen=True)
class HmmTuning:
    """Compared on the five named homes of docs/methods/activity.md. Weights of priors are in slots."""

    rounds: int = 4
    """More let the states drift from what their names mean."""
    level_weight: float = 0.15
    hour_weight: float = 0.005
    """A level or an hour says the same in slot after slot, so each slot counts for this little."""
    stray_rate: float = 2e-4
    passing_rate: float = 0.01
    burst_rate: float = 0.01
    rate_prior: float = 100
    stray_prior: float = 2000
    burst_prior: float = 50
    transition_prior: float = 50
    """In departures from a state."""


HMM_TUNING = HmmTuning()


class HomeModel:
    """A sensor fires at its own rate in its situations, at a passing rate while someone moves elsewhere, and
    otherwise at a stray rate, which takes in pets, draughts and faults.

    It follows one person. With two, it follows whoever trips more sensors, and it misses one of them leaving.
    """

    def __init__(self, roles: Sequence[Role]) -> None:
        self.states = states = HomeStates(roles)
        tuning = HMM_TUNING
        exits = np.array([role.thing in EXITS for role in roles])
        sense = np.array([role.sense for role in roles])
        wide = np.array([role.thing in ("", "door") for role in roles])
        self._is_motion = sense == "motion"
        self._owns = states.rates > 0
        self._dwells = states.rates >= _DWELT_AT
        self._prior_transitions = states.transitions()
        self._prior_stray = tuning.stray_rate * np.where(sense == "contact", 0.1, 1) * np.where(exits, 0.1, 1)
        self._prior_passing = tuning.passing_rate * np.where(wide, 3, 1) * np.where(exits, 0.1, 1)
        self._prior_burst = tuning.burst_rate * np.where(exits, 0.01, 1)
        self._prior_on_there = np.where(sense == "pressure", 0.6, 0.1)
        self._prior_on_elsewhere = np.full(len(roles), 0.05)
        self.transitions = self._prior_transitions
        self.own = states.rates[states.moving]
        self.stray = self._prior_stray
        self.passing = self._prior_passing
        self.burst = self._prior_burst
        self.on_there = self._prior_on_there
        self.on_elsewhere = self._prior_on_elsewhere

    def fit(self, evidence: SlotEvidence, allowed: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Gives each state's probability in each slot, with hindsight. `allowed` (slots, states) holds any labels."""
        fixed = self._fixed_log_likelihood(evidence) + _IMPOSSIBLE / 2 * ~allowed
        for rounds_left in reversed(range(HMM_TUNING.rounds + 1)):
            log_likelihood = (fixed + self._log_likelihood(evidence)) * evidence.heard[:, None]
            posterior, moves = forward_backward(self.transitions, log_likelihood)
            posterior *= evidence.heard[:, None]
            if rounds_left:
                self._update_rates(evidence, posterior)
                self._update_transitions(moves)
        return posterior

    def _fixed_log_likelihood(self, evidence: SlotEvidence) -> NDArray[np.float64]:
        states = self.states
        fixed = HMM_TUNING.hour_weight * np.log(states.by_hour(evidence.hour))
        # Most motion sensors stay on for a minute or more, and cannot fire for someone who is back by then.
        noticed = evidence.fired + evidence.on * self._is_motion
        fixed[:, states.moving] += _IMPOSSIBLE * (noticed @ self._owns[states.moving].T == 0)
        fixed[:, states.hole] += _IMPOSSIBLE * evidence.fired.any(1)
        return fixed

    def _log_likelihood(self, evidence: SlotEvidence) -> NDArray[np.float32]:
        """(slots, states)."""
        moving = self.states.moving
        rate = np.tile(self.stray, (self.states.count, 1))  # (states, sensors)
        rate[moving] = np.maximum(self.own * self._owns[moving], self.passing)
        again = np.maximum(rate, self.burst)
        fired = evidence.fired
        lately = evidence.fired_lately
        total = _bernoulli(fired * (1 - lately), (1 - fired) * (1 - lately), rate)
        total += _bernoulli(fired * lately, (1 - fired) * lately, again)
        total[:, moving] -= np.log1p(-np.prod(1 - rate[moving] * self._owns[moving], 1))  # given that one did fire
        on = np.where(self._dwells, self.on_there, self.on_elsewhere)
        return total + HMM_TUNING.level_weight * _bernoulli(evidence.on, evidence.off, on)

    def _update_rates(self, evidence: SlotEvidence, posterior: NDArray[np.float32]) -> None:
        states = self.states
        tuning = HMM_TUNING
        # Each of these is (states, sensors): an expected count of slots.
        slots = posterior.sum(0)[:, None] * np.ones(len(self.stray))
        fired = posterior.T @ evidence.fired
        lately = posterior.T @ evidence.fired_lately
        again = posterior.T @ (evidence.fired * evidence.fired_lately)
        on = posterior.T @ evidence.on
        off = posterior.T @ evidence.off

        def estimate(hits: NDArray, trials: NDArray, where: NDArray, prior: NDArray, weight: float) -> NDArray:
            return ((hits * where).sum(0) + weight * prior) / ((trials * where).sum(0) + weight)

        state = np.arange(states.count)[:, None]
        elsewhere = ~self._owns & (state != states.hole)
        is_moving = state < states.moving.stop
        at_rest = state >= states.pausing.stop
        own = (fired + tuning.rate_prior * states.rates) / (slots + tuning.rate_prior)
        self.own = np.minimum(own[states.moving], 0.9)
        self.stray = estimate(
            fired - again, slots - lately, elsewhere & ~is_moving, self._prior_stray, tuning.stray_prior
        )
        passing = estimate(fired, slots, elsewhere & is_moving, self._prior_passing, tuning.rate_prior)
        self.passing = np.maximum(passing, self.stray)
        self.burst = estimate(again, lately, elsewhere & at_rest, self._prior_burst, tuning.burst_prior)
        self.on_elsewhere = estimate(on, on + off, ~self._dwells, self._prior_on_elsewhere, tuning.rate_prior)
        on_there = estimate(on, on + off, self._dwells, self._prior_on_there, tuning.rate_prior)
        self.on_there = np.maximum(on_there, self.on_elsewhere)

    def _update_transitions(self, moves: NDArray[np.float64]) -> None:
        prior = self._prior_transitions
        counts = moves + prior * (HMM_TUNING.transition_prior / (1 - prior.diagonal()))[:, None]
        self.transitions = counts / counts.sum(1, keepdims=True)
        self.transitions[:, self.states.hole] = prior[:, self.states.hole]


def forward_backward(transitions: NDArray, log_likelihood: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Each state's posterior (slots, states), and the expected count of each transition (states, states)."""
    likelihood = np.exp((log_likelihood - log_likelihood.max(1, keepdims=True)).clip(_LEAST_LOG_LIKELIHOOD))
    forward = _filtered(transitions, likelihood)
    ahead = _filtered(transitions.T.copy(), likelihood[::-1])[::-1]  # each slot's likelihood times its backward message
    predicted = forward[:-1] @ transitions
    ahead = ahead[1:] / (predicted * ahead[1:]).sum(1, keepdims=True)
    first = forward[0] * (transitions @ ahead[0])
    return np.vstack([first, predicted * ahead]).astype(np.float32), transitions * (forward[:-1].T @ ahead)


def _filtered(transitions: NDArray, likelihood: NDArray) -> NDArray[np.float64]:
    beliefs = np.empty(likelihood.shape)
    belief = beliefs[0] = likelihood[0]
    for slot in range(1, len(likelihood)):
        belief = belief.dot(transitions) * likelihood[slot]
        if slot % _RESCALE_EVERY == 0:
            belief /= belief.sum()
        beliefs[slot] = belief
    return beliefs / beliefs.sum(1, keepdims=True)


def _bernoulli(hits: NDArray[np.float32], misses: NDArray[np.float32], rate: NDArray) -> NDArray[np.float32]:
    """The log-likelihood (slots, states) of `hits` and `misses` (slots, sensors), for a `rate` (states, sensors)."""
    return hits @ np.log(rate).T.astype(np.float32) + misses @ np.log1p(-rate).T.astype(np.float32)
