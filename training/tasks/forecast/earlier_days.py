"""What earlier days say of the coming hours: weighted means of them, and how well each mean fits today so far."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_runtime.tasks.forecast.spec import Spec
from training.tasks.forecast.cellwise import clipped, logarithm, mean, softened, stacked, total, total_of_days
from training.tasks.forecast.layout import LEAD_UP, SLOTS_AHEAD

MEANS = 11
"""Yesterday, the day before; recent days, all, today's kind, every 2nd, 3rd and 7th; and three sets of analogues."""
COURSES = MEANS + 3
"""The means, two regressions across the days, and the median of the last week."""
WEEK = 7
_YESTERDAY, _, _RECENT, _ALL, LIKE_TODAY = range(5)
_ANALOGUES = 8
_NOW = len(LEAD_UP)
_SHORT = 4
"""The lead-up's knots from this one on are its short end."""
_SHARPNESS = 4
"""A day whose lead-up is as far from today's as the average day's weighs e^-4 of a perfect match."""
_SKETCHED_SLOTS = [0, 2, 5, 11]


class Days(NamedTuple):
    """A view of each earlier day, less the sensor's present value. There are a week's days at least."""

    by_cell: Tensor
    """(cells, days, knots + 1)"""
    knots: Tensor
    """The same as (days, knots + 1, cells). The last knot is no reading."""
    weight: Tensor
    """(days, cells): 1 for a day of today's kind, 0.5 for another, and 0 for one that was not heard."""

    def course_size(self) -> Tensor:
        """(1, cells): about the mean change over the horizon in the last week, and less if few days were heard."""
        courses = self.knots[:WEEK, _NOW + 1 : -1] - self.knots[:WEEK, _NOW : _NOW + 1]
        return total(stacked(mean(courses.abs()))) / (total(self.weight[:WEEK].sign()) + 1)


class DayFeatures(NamedTuple):
    """Each is (n, cells). Changes are in scales."""

    own: Tensor
    courses: Tensor
    """COURSES times the slots ahead."""
    gaps: Tensor
    """From the present value to each mean's, and from each mean's value now to its level just before."""
    sketch: Tensor
    """The few numbers that a neighbour is told."""


class EarlierDays(nn.Module):
    """It has no trained weights. It knows no period but whole days, so a tide or a compressor gains nothing from it."""

    by_age: Tensor
    """(fixed means, days, 1)"""
    ends: Tensor
    """(2, lead-up): means over the short end of the lead-up, and over all of it."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.slots = spec.knots[-1]
        age = torch.tensor(spec.days_back + [0] * (WEEK - len(spec.views)))[:, None]
        fading = 0.97**age
        rotas = [(age % period == 0) * 0.9 ** (age / period) for period in (2, 3, WEEK)]
        self.register_buffer("by_age", torch.stack([age == 1, age == 2, 0.75**age, fading, fading, *rotas]).float())
        ends = torch.stack([torch.arange(_NOW) >= _SHORT, torch.ones(_NOW)])
        self.register_buffer("ends", ends / ends.sum(1, keepdim=True))

    def forward(self, days: Days, scale: Tensor, today: Tensor) -> DayFeatures:
        """`scale` is (1, cells), and `today` (lead-up, cells) is in scales."""
        shares, weights = self._shares(days, scale, today)
        mixes = MEANS + 2
        by_cell = stacked(shares).T.reshape(-1, mixes, len(days.weight)) @ days.by_cell
        knots = _NOW + 1 + self.slots
        means = by_cell.reshape(-1, mixes * (knots + 1)).T.reshape(mixes, knots + 1, -1)
        gap = clipped(means[:MEANS, _NOW] / scale)
        week = _paths(days.knots[:WEEK], scale)
        median, scatter = _median(week, days.weight[:WEEK])
        paths = torch.cat([_paths(means, scale), median])  # (COURSES, knots, cells)

        lead_ups = paths[:MEANS, :_NOW]
        courses = paths[:, _NOW + 1 :]
        mismatch = self.ends @ (lead_ups - today).abs()
        likeness = total(lead_ups * today) / (total(lead_ups * lead_ups) + 0.5)
        oddness = mean((courses[:MEANS] - courses[_ALL]).abs())
        shown = self._padded(courses[[LIKE_TODAY, _ANALOGUES, COURSES - 1]])
        coarse = self._padded(courses[[_YESTERDAY, MEANS, MEANS + 1]])[:, 1::3]
        before = paths[[_YESTERDAY, LIKE_TODAY, COURSES - 1]][:, :_NOW]
        scatters = scatter[:, :_NOW:2], self._padded(scatter[:, _NOW + 1 :])[:, ::2]
        own = stacked(
            softened(stacked(shown, coarse, before, gap, 2 * likeness)),
            logarithm(stacked(mismatch, oddness, mean(courses.abs()), *scatters)),
            2 * weights / (weights + 2),
            _rotas(week, days.weight[:WEEK].sign()),
        )
        departure = (today - median[0, :_NOW])[::2] * total(days.weight).sign()
        sketch = softened(stacked(shown[2][_SKETCHED_SLOTS], departure, gap[_RECENT : _ALL + 1]))
        return DayFeatures(own, stacked(courses), stacked(gap, self.ends[:1] @ lead_ups), sketch)

    def _shares(self, days: Days, scale: Tensor, today: Tensor) -> tuple[Tensor, Tensor]:
        """Each day's share in each mean and regression (MEANS + 2, days, cells), and each mean's whole weight."""
        heard = days.weight.sign()
        alike = (days.weight > 0.75) + 0.02 * heard
        fixed = torch.stack([*[heard] * LIKE_TODAY, alike, heard, heard, heard]) * self.by_age
        usual = _summing_to_one(days.weight * self.by_age[_ALL])  # (days, cells)

        then = days.knots[:, _NOW : _NOW + 1]
        lead_ups = clipped((days.knots[:, :_NOW] - then) / scale)  # (days, lead-up, cells)
        distance = (self.ends @ (lead_ups - today).abs()).transpose(0, 1)  # (2, days, cells)
        in_level = distance[:1] + 0.5 * clipped(then[:, 0] / scale).abs()
        distance = torch.cat([distance, in_level])
        relative = distance / (total(usual * distance) + 0.01)
        analogues = 10 * usual * (-_SHARPNESS * relative.clamp(max=4)).exp()

        # If today's lead-up departs from the usual as some days' did, its course may depart as theirs did.
        mean_lead_up = total_of_days(usual[:, None] * lead_ups)
        departures = lead_ups - mean_lead_up
        today_departs = today - mean_lead_up
        agreement = self.ends @ (departures * today_departs)  # (days, 2, cells)
        variance = total_of_days(usual[:, None] * (self.ends @ (departures * departures)))
        variance = variance + 0.1 * (self.ends @ (today_departs * today_departs))
        regressions = usual * (agreement / (variance + 0.01)).transpose(0, 1)

        weights = torch.cat([fixed, analogues])
        return torch.cat([_summing_to_one(weights), regressions]), total(weights)

    def _padded(self, ahead: Tensor) -> Tensor:
        """(n, slots, cells), with zeros beyond the horizon."""
        return functional.pad(ahead, (0, 0, 0, SLOTS_AHEAD - self.slots))


def _paths(knots: Tensor, scale: Tensor) -> Tensor:
    """(n, knots + 1, cells) to (n, knots, cells): changes from the present time of day, in scales."""
    return clipped((knots[:, :-1] - knots[:, _NOW : _NOW + 1]) / scale)


def _summing_to_one(weights: Tensor) -> Tensor:
    return weights / total(weights).clamp(min=1e-12)


def _median(week: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Two of Weiszfeld's steps toward the days' median, since a graph may not sort. Also their scatter around it."""
    usual = (weight / (total(weight) + 1e-6))[:, None]  # (days, 1, cells)
    median = total_of_days(usual * week)
    for _ in range(2):
        apart = (week - median).abs()
        share = usual / (apart + 0.05)
        median = total_of_days(week * share) / (total_of_days(share) + 1e-6)
    return median, total_of_days(usual * apart)


def _rotas(week: Tensor, heard: Tensor) -> Tensor:
    """How much more alike the days are that lie two, or three, apart than those in a row: (2, cells)."""
    unlikeness = []
    for period in (1, 2, 3):
        both = _summing_to_one(heard[period:] * heard[:-period])
        unlikeness.append(total(both * stacked(mean((week[period:] - week[:-period]).abs()))))
    logs = (torch.cat(unlikeness) + 0.02).log()
    return 3 * (logs[1:] - logs[:1]).clamp(-1, 1)
