"""Simulated causes that move sensors: weather, routines, sunshine, events, machines' cycles and build-ups."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len
from scipy.signal import lfilter
from scipy.special import expit

Series = NDArray[np.float64]
_PROFILE_POINTS = 288


def lagging(series: Series, steps: float) -> Series:
    """A first-order lag with this time constant, such as a room's warmth behind its heater."""
    kept = np.exp(-1 / max(steps, 1e-3))
    return lfilter([1 - kept], [1, -kept], series - series[0]) + series[0]


def standardised(series: Series) -> Series:
    return (series - series.mean()) / (series.std() + 1e-9)


class Drivers:
    """Draws series that share one clock. It starts on a Monday at midnight."""

    def __init__(self, steps: int, steps_a_day: float, slot: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.steps = steps
        self.steps_a_day = steps_a_day
        self.slot = slot
        self.days = np.arange(steps) / steps_a_day
        self.day = self.days.astype(int)
        self.weekend = self.day % 7 >= 5

    def between(self, low: float, high: float) -> float:
        """Even on a log scale."""
        return float(low * (high / low) ** self.rng.random())

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def levelled(self, series: Series) -> Series:
        """Sized mostly by its changes, so that a slow driver is not lost beside a quick one."""
        series = standardised(series)
        return series / self.typical_change(series) ** 0.8

    def typical_change(self, series: Series) -> float:
        span = 6 * self.slot
        return float((series[span:] - series[:-span]).std() + 0.02)

    def any(self) -> Series:
        """One driver of a random kind, with mean 0 and standard deviation 1."""
        kinds: dict[Callable[[], Series], float] = {
            self.wandering: 3,
            self.routine: 3,
            self.timers: 2,
            self.sunshine: 1.2,
            self.events: 1.5,
            self.cycles: 1,
            self.regimes: 0.5,
            self.build_up: 0.8,
            self.congestion: 0.6,
        }
        odds = np.array(list(kinds.values()))
        return standardised(list(kinds)[self.rng.choice(len(odds), p=odds / odds.sum())]())

    def slow(self, steps: float) -> Series:
        """Gaussian, with variance 1, and a memory of this many steps."""
        stride = max(1, int(steps / 8))
        kept = np.exp(-stride / steps)
        shocks = self.rng.standard_normal(self.steps // stride + 2) * np.sqrt(1 - kept**2)
        shocks[0] = self.rng.standard_normal()
        coarse = lfilter([1], [1, -kept], shocks)
        return np.interp(np.arange(self.steps) / stride, np.arange(len(coarse)), coarse)

    def shocks(self) -> Series:
        """White noise, often with heavy tails, and with calm and rough spells that may follow the day."""
        noise = self.rng.standard_normal(self.steps)
        if self.chance(0.6):
            noise *= np.exp(self.rng.uniform(0.2, 0.9) * self.rng.standard_normal(self.steps))
        if self.chance(0.6):
            noise *= np.exp(self.rng.uniform(0.2, 0.8) * self.slow(self.between(5, 300) * self.slot))
        if self.chance(0.3):
            noise *= np.exp(self.rng.uniform(0.3, 1) * self._daily(self._profile()))
        return noise

    def wandering(self) -> Series:
        if self.chance(0.6):
            return self._turbulent()
        series = lagging(np.concatenate([[0], self.shocks()[1:]]), self.between(2, 1500) * self.slot)
        for _ in range(self.rng.choice(3, p=[0.4, 0.45, 0.15])):
            series = lagging(series, self.between(0.4, 12) * self.slot)
        return series

    def routine(self) -> Series:
        """A daily course that comes a little early or late, is stronger on some days, and changes with the season."""
        late = self.between(0.001, 0.04) * self.slow(self.steps_a_day * self.between(0.2, 2))
        series = self._daily(self._profile(), late)
        if self.chance(0.5):
            season = self.rng.uniform(0.2, 1) * self.slow(self.steps_a_day * self.between(3, 40))
            series = series + season * self._daily(self._profile(), late)
        if self.chance(0.4):
            holiday = self.rng.random(self.day[-1] + 1) < self.rng.choice([0, 0.05, 0.15])
            off = self.weekend | holiday[self.day]
            other = self.rng.uniform(0, 0.9) * series + self.rng.uniform(0, 0.8) * self._daily(self._profile(), late)
            blend = lagging(off.astype(float), self.steps_a_day / 24)
            series = series + blend * (other + self.rng.normal(0, 0.4) - series)
        if self.chance(0.3):
            share = lagging(self._rota()[(self.days + self.rng.random()).astype(int)], self.steps_a_day / 48)
            series = series + self.between(0.5, 2.5) * share * self._daily(self._profile(), late).clip(-0.3)
        if self.chance(0.6):
            series = series - np.quantile(series[::7], self.rng.choice([0.05, 0.95]))  # it varies at one end only
        strength = self.between(0.05, 0.7) * self.slow(self.steps_a_day * self.between(0.3, 6))
        return series * (np.exp(strength) if self.chance(0.6) else (1 + strength).clip(0))

    def timers(self) -> Series:
        """Shifts, tariffs and schedules: loads that run between set times, on some days, and for some weeks."""
        series = np.zeros(self.steps)
        for _ in range(self.rng.integers(1, 5)):
            since = self.days + self.rng.random()
            day = since.astype(int)
            days = self.day[-1] + 2
            length = self.between(0.04, 0.5) + self.rng.choice([0, 0, 0.01, 0.04]) * self.rng.standard_normal(days)
            start = 0.2 + self.rng.choice([0, 0, 0.01, 0.04]) * self.rng.standard_normal(days)
            size = self.rng.lognormal(self.rng.normal(0, 0.5), self.between(0.03, 0.5), days)
            size *= (np.ones(days), np.arange(days) % 7 < 5, self._rota(), self._rota())[self.rng.integers(4)]
            if self.chance(0.3):
                size *= np.cumsum(self.rng.random(days) < 0.04) % 2
            into = since - day - start[day]
            series += size[day] * ((into >= 0) & (into < length[day])) * self.rng.choice([1, 1, 1, -1])
        return lagging(series, self.between(0.5, 20) * self.slot) if self.chance(0.4) else series

    def sunshine(self) -> Series:
        height = np.cos(2 * np.pi * (self.days - self.rng.normal(0.54, 0.07))) + self.rng.uniform(-0.6, 0.4)
        clouds = self.rng.uniform(0.5, 2.5) * self.slow(self.steps_a_day * self.between(0.2, 3))
        clouds += self.rng.uniform(0, 1.2) * self.slow(self.steps_a_day * self.between(0.01, 0.1))
        light = height.clip(0) ** self.rng.uniform(0.8, 2) * (0.1 + expit(clouds + self.rng.normal(0.5, 1)))
        return lagging(light, self.steps_a_day * self.between(0.003, 0.25))

    def events(self) -> Series:
        """Showers, meals and batches: pulses that favour some hours, and whose effect dies away."""
        rate = np.exp(self.rng.uniform(0, 2.5) * self._daily(self._profile()))
        length = self.between(0.7, 20) * self.slot
        apart = max(2 * length, self.between(15, 300) * self.slot)
        start = np.flatnonzero(self.rng.random(self.steps) < rate / rate.mean() / apart)
        stop = start + 1 + (length * self.rng.lognormal(0, self.between(0.05, 1), len(start))).astype(int)
        size = self.rng.lognormal(0, self.between(0.05, 0.9), len(start))
        edges = np.bincount(start, size, self.steps + 1) - np.bincount(stop.clip(max=self.steps), size, self.steps + 1)
        pulses = edges[:-1].cumsum()
        if self.chance(0.3):
            return pulses
        quick = lagging(pulses, self.between(0.3, 6) * self.slot)
        return quick + self.between(0.3, 6) * lagging(quick, self.between(5, 100) * self.slot)

    def cycles(self) -> Series:
        """A thermostat, a pump or a tide: a period that is not the day's."""
        period = self.between(5, 90) * self.slot
        pace = np.exp(self.between(0.005, 0.4) * self.slow(period * self.between(0.3, 10)))
        if self.chance(0.3):
            pace *= np.exp(0.3 * self._daily(self._profile()))
        phase = np.cumsum(pace / period) % 1
        if self.chance(0.3):
            wave = np.sin(2 * np.pi * phase) + self.rng.normal(0, 0.3) * np.sin(4 * np.pi * phase + self.rng.normal())
            return wave * np.exp(self.between(0.02, 0.6) * self.slow(period * self.between(1, 10)))
        duty = self.rng.uniform(0.15, 0.85)
        if self.chance(0.3):
            return np.where(phase < duty, phase / duty, (1 - phase) / (1 - duty))
        return lagging((phase < duty).astype(float), period * self.between(0.005, 1))

    def regimes(self) -> Series:
        """Set points and operating modes, each held for a while."""
        spell = np.cumsum(self.rng.random(self.steps) < 1 / (self.between(10, 600) * self.slot))
        levels = self.rng.standard_normal(spell[-1] + 1)
        return (np.sign(levels) if self.chance(0.4) else levels)[spell]

    def build_up(self) -> Series:
        """Something gathers until it is flushed out, as smog does before wind, or a tank before it is drained."""
        calm = self.slow(self.between(6, 100) * self.slot) + 0.3 * self.slow(2 * self.slot)
        flushing = np.logaddexp(0, 4 * (calm - self.rng.uniform(0, 1.2))) / (self.between(2, 12) * self.slot)
        kept = np.exp(-flushing - 1 / (self.between(15, 200) * self.slot))
        inflow = np.exp(self.rng.uniform(0.2, 1) * self.slow(self.between(2, 30) * self.slot))
        level = 0.0
        levels = [level := level * share + added for share, added in zip(kept.tolist(), inflow.tolist(), strict=True)]
        return np.array(levels)

    def congestion(self) -> Series:
        """Nothing until demand passes a capacity, and then a lot."""
        demand = standardised(self.routine()) + self.between(0.15, 1) * self.slow(self.between(3, 30) * self.slot)
        return lagging(expit(self.between(2, 10) * (demand - self.rng.uniform(0.3, 1.8))), self.between(0.3, 3))

    def breakdowns(self) -> Series:
        """A freezer that fails or a tank that leaks: a long, steady run out of the usual range, and a quick repair."""
        series = np.zeros(self.steps)
        for start in self.rng.integers(self.steps, size=1 + self.steps // (1500 * self.slot)):
            since = np.arange(self.steps - start) / self.slot
            length = self.between(15, 150)
            settling = length * self.between(0.5, 10)
            run = settling * -np.expm1(-since.clip(max=length) / settling)
            repair = np.exp(-(since - length).clip(min=0) / self.between(1, 20))
            series[start:] += self.between(0.05, 0.8) * self.rng.choice([1, -1]) * run * repair
        return series

    def _turbulent(self) -> Series:
        """A power-law spectrum, as of wind and weather: it has swings of every length."""
        length = next_fast_len(self.steps, real=True)
        frequency = np.fft.rfftfreq(length) * self.slot
        gain = (frequency**2 + self.between(50, 5000) ** -2) ** -self.rng.uniform(0.32, 0.62)
        if self.chance(0.35):
            gain /= np.sqrt(1 + np.square(frequency * self.between(2, 40)))
        return np.fft.irfft(np.fft.rfft(self.shocks(), length) * gain, length)[: self.steps]

    def _rota(self) -> Series:
        """1 on the days of some extra work, which comes every few days, or by chance. Now and then it slips."""
        days = self.day[-1] + 2
        if self.chance(0.25):
            return (self.rng.random(days) < self.rng.uniform(0.2, 0.8)).astype(float)
        period = self.rng.choice([2, 2, 2, 3, 3, 4, 7, 7])
        slips = np.cumsum(self.rng.random(days) < self.rng.choice([0, 0.04, 0.15]))
        return ((np.arange(days) + slips + self.rng.integers(period)) % period < max(1, period // 3)).astype(float)

    def _profile(self) -> Series:
        """One day, with mean 0 and standard deviation 1: smooth waves, a few peaks, or a timer's steps."""
        time = np.arange(_PROFILE_POINTS) / _PROFILE_POINTS
        kind = self.rng.random()
        if kind < 0.5:
            order = np.arange(1, 13)[:, None]
            size = self.rng.standard_normal(order.shape) / order ** self.rng.uniform(0.8, 2.5)
            return standardised((size * np.sin(2 * np.pi * (order * time + self.rng.random(order.shape)))).sum(0))
        count = self.rng.integers(1, 5)
        apart = np.abs((time - self.rng.random((count, 1)) + 0.5) % 1 - 0.5)
        width = 0.015 * 15 ** self.rng.random((count, 1))
        sharpness = 2 if kind < 0.8 else 12
        return standardised(self.rng.lognormal(0, 0.5, count) @ np.exp(-((apart / width) ** sharpness)))

    def _daily(self, profile: Series, late: Series | float = 0.0) -> Series:
        position = (self.days - late) % 1 * _PROFILE_POINTS
        return np.interp(position, np.arange(_PROFILE_POINTS + 1), np.append(profile, profile[0]))
