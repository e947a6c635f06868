"""One bundle of a report."""

from dataclasses import dataclass

from edge_runtime.bundle.manifest import Manifest, Score
from edge_runtime.expectation.comparison import Expected
from training.scoring.evaluation import Evaluation
from training.scoring.verdict import Verdict


@dataclass(frozen=True)
class Entry:
    """A bundle, and how it did."""

    name: str
    digest: str
    """Of its file. The bundle that was scored differs from that if it was amended, or trained again for a fold."""
    evaluation: Evaluation
    """What the tasks' pictures show. Of several folds, the last."""
    expected: list[Expected]
    """Of all folds."""
    verdict: Verdict | None = None
    """None for a bundle that was trained on this history."""

    @property
    def manifest(self) -> Manifest:
        return self.evaluation.bundle.manifest

    @property
    def scores(self) -> dict[str, list[Score]]:
        return self.verdict.scores if self.verdict else self.evaluation.scores
