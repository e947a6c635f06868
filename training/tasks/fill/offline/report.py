"""What `kith fill` tells the user, and its list of filled cells."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from training.history.file import counted, some
from training.history.new_times import own_time_texts
from training.history.rewrite import write_filled
from training.history.write import write_estimates
from training.tasks.fill.offline.history import Repair
from training.terminal import note

_LISTED = 12
_NAMES = {"blend": "the blend", "tatd": "TATD", "tatd0": "TATD-0", "cp": "CP", "linear": "straight lines"}


def write_repaired(path: Path, repair: Repair) -> None:
    """In the layout that was read."""
    loaded = repair.loaded
    write_filled(path, loaded.history, loaded.layout, repair.replacements())
    if loaded.layout is None:
        note(f"Wrote time,sensor,value to {path}: only tables with the same columns keep their layout.")


def write_cells(path: Path, repair: Repair) -> None:
    estimates = repair.estimates()
    order = np.argsort(estimates.time, kind="stable")
    _, low, high = np.concatenate([each.cells for each in repair.sensors], axis=1)[:, order]
    times = own_time_texts(repair.loaded.layout, estimates.time[order])
    write_estimates(path, repair.loaded.history.sensors, estimates[order], times, low, high)


def summary(repair: Repair) -> Iterator[str]:
    filled = [each for each in repair.sensors if len(each.track.holes)]
    if empty := [each.track.sensor.name for each in repair.sensors if np.isnan(each.track.value).all()]:
        yield f"Left empty, for having no data: {some(empty)}."
    if not filled:
        yield "Found no gaps to fill."
        return
    total = sum(len(each.track.holes) for each in filled)
    yield f"Filled {counted(total, 'reading')} of {counted(len(filled), 'sensor')}."
    if masked := len(repair.loaded.masked):
        yield f"Took {counted(masked, 'number')} out first: error codes, impossible values and what is excluded."
    if held := [each.track.sensor.name for each in filled if each.track.sensor.kind in ("state", "category")]:
        yield f"Held at the last value: {some(held)}."
    if repair.untried:
        yield (
            f"The error is unknown deep inside the longest gaps of {some(repair.untried)}, as none so long could be "
            "tried. To leave long gaps open, use --set fill.max_gap=1d."
        )
    tried = [(each.track, each.errors) for each in filled if each.errors is not None and each.errors.size]
    if not tried:
        if any(each.track.sensor.kind == "measurement" and not each.track.sensor.angle for each in filled):
            yield "There was too little to hide, so the error was not measured."
        return
    tried.sort(key=lambda pair: -len(pair[0].holes))
    # Each sensor counts as much as it has gaps.
    relative = [errors.mean(1) / np.nanstd(track.value) for track, errors in tried]
    ours, linear = np.average(relative, axis=0, weights=[len(track.holes) for track, _ in tried])
    hidden = sum(errors.shape[1] for _, errors in tried)
    yield (
        f"Mean error on {counted(hidden, 'reading')} hidden in gaps like yours, in standard deviations: "
        f"{ours:.3g} by {_NAMES[repair.method]}, {linear:.3g} by linear interpolation."
    )
    width = max(len(track.sensor.name) for track, _ in tried[:_LISTED])
    yield f"  {'':{width}}  {'filled':>9}  {'error':>9}  {'linear':>9}"
    for track, errors in tried[:_LISTED]:
        ours, linear = errors.mean(1)
        figures = f"{len(track.holes):9,}  {ours:9.3g}  {linear:9.3g}"
        yield f"  {track.sensor.name:{width}}  {figures}  {track.sensor.unit}".rstrip()
    if len(tried) > _LISTED:
        yield f"  and {len(tried) - _LISTED} more"
