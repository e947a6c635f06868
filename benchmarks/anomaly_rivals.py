"""The methods that `anomaly.py paper` compares. All see the windows that the product builds for its RRN."""

from collections.abc import Iterator

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from river.anomaly import HalfSpaceTrees
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import Spec
from training.core.fit import seed_everything
from training.core.job import Job
from training.tasks.anomaly.groups import expectation_of
from training.tasks.anomaly.reconstruction import TRAINED_SHARE, Reconstruction, train_reconstruction
from training.tasks.anomaly.settings import RRNSettings, Settings
from training.tasks.anomaly.survey import survey

_PLAIN = RRNSettings(attention=False, forcing=0, skip=False)
_NETWORKS = {
    "Plain autoencoder": _PLAIN,
    "Attention gate alone": replace(_PLAIN, attention=True),
    "State forcing alone": replace(_PLAIN, forcing=0.1),
    "Skip transition alone": replace(_PLAIN, skip=True),
    "RRN": RRNSettings(),
}
_STEPS = 300
_AT_OTHER_LENGTHS = "Plain autoencoder", "State forcing alone", "RRN"
_DTW_MEMORY = 256
_DTW_BAND = 3
_DTW_STRIDE = 4


def rival_scores(earlier: Job, whole: Job, tested: NDArray[np.int64]) -> Iterator[tuple[str, NDArray]]:
    fitted = expectation_of(earlier)
    spec = survey(earlier, fitted, Settings(method="rrn")).spec
    cut = len(earlier.steps)
    test_rows = whole.steps.time.searchsorted(tested)
    windows = {factor: _windows(whole, fitted.start(), spec, factor) for factor in (1, 0.5, 2)}
    trained = int(cut * TRAINED_SHARE)
    tracks = np.arange(len(spec.tracks))
    for name, parts in _NETWORKS.items():
        seed_everything(0)
        view = train_reconstruction(windows[1][:trained], windows[1][trained:cut], tracks, Settings(rrn=parts), _STEPS)
        for factor in windows if name in _AT_OTHER_LENGTHS else [1]:
            yield name + (f", window × {factor}" if factor != 1 else ""), _distance(view, windows[factor][test_rows])
    view.network.mean = torch.zeros(len(tracks))
    view.network.precision = torch.eye(len(tracks))
    yield "RRN, squared error for the Gaussian", _distance(view, windows[1][test_rows])

    normal = windows[1][:cut, 0]
    test = np.nan_to_num(windows[1][test_rows, 0])
    normal = normal[np.isfinite(normal).all(axis=(1, 2))]
    flat_normal = normal.reshape(len(normal), -1)
    flat_test = test.reshape(len(test), -1)
    yield "k-means, 10 centres", KMeans(10, random_state=0).fit(flat_normal).transform(flat_test).min(axis=1)
    yield "Nearest window", NearestNeighbors(n_neighbors=1).fit(flat_normal).kneighbors(flat_test)[0][:, 0]
    yield "DTW", _dtw(_coarse(normal, 32), _coarse(test, 32))
    yield "River HalfSpaceTrees", _half_space_trees(_coarse(normal, 8), _coarse(test, 8))


def _windows(job: Job, model: Expectation, spec: Spec, factor: float) -> NDArray:
    """(steps, 1, tracks, samples). A longer window has more samples, each of the same duration."""
    points = round(spec.points * factor)
    tracks = [replace(track, windows=[max(points, round(track.windows[0] * factor))]) for track in spec.tracks]
    features = Features(replace(spec, tracks=tracks, points=points), model)
    rows = np.concatenate([features.push(seen)[0] for seen in map(model.compare, model.blocks(job.steps))])
    return rows[:, features.columns["window"]].reshape(len(rows), *features.shapes["window"])


def _distance(view: Reconstruction, windows: NDArray) -> NDArray:
    with torch.no_grad():
        return torch.cat([view(part)[0].amax(1) for part in torch.from_numpy(windows).split(512)]).numpy()


def _coarse(windows: NDArray, points: int) -> NDArray:
    return windows.reshape(*windows.shape[:2], points, -1).mean(axis=3)


def _dtw(normal: NDArray, test: NDArray) -> NDArray:
    """The banded warping distance to the nearest of some normal windows. Every fourth score is held for the rest."""
    memory = normal[np.random.default_rng(0).permutation(len(normal))[:_DTW_MEMORY]]
    queries = test[::_DTW_STRIDE]
    points = normal.shape[2]
    far = np.float32(np.inf)
    above: dict[int, NDArray | np.float32] = {-1: np.float32(0)}
    for i in range(points):
        line: dict[int, NDArray | np.float32] = {}
        for j in range(max(0, i - _DTW_BAND), min(points, i + _DTW_BAND + 1)):
            cost = sum((queries[:, s, i, None] - memory[:, s, j]) ** 2 for s in range(normal.shape[1]))
            line[j] = cost + np.minimum(np.minimum(above.get(j, far), above.get(j - 1, far)), line.get(j - 1, far))
        above = line
    return np.repeat(np.min(above[points - 1], axis=1), _DTW_STRIDE)[: len(test)]


def _half_space_trees(normal: NDArray, test: NDArray) -> NDArray:
    """With River's defaults, learning all the time as it is meant to, on inputs scaled to the normal range."""
    low = normal.min(axis=(0, 2), keepdims=True)
    high = normal.max(axis=(0, 2), keepdims=True)
    trees = HalfSpaceTrees(seed=0)
    scores = []
    for window in (np.concatenate([normal[-1000:], test]) - low) / (high - low):  # it remembers only 250 windows
        given = dict(enumerate(window.ravel().tolist()))
        scores.append(trees.score_one(given))
        trees.learn_one(given)
    return np.array(scores[-len(test) :])
