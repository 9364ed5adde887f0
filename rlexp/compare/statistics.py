"""Statistics over seeds (Agarwal et al. 2021)."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

RESAMPLES = 2000
ENOUGH_SEEDS = 5


def iqm(scores: np.ndarray | Sequence[float], axis: int = -1) -> np.ndarray:
    """The mean without the lowest and the highest quarter, each rounded down to whole seeds."""
    ordered = np.sort(np.moveaxis(np.asarray(scores, float), axis, -1))
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(-1)


def interval(scores: np.ndarray | Sequence[float]) -> np.ndarray:
    """[2, ...]: the IQM's 95% percentile bootstrap interval, over the seeds in the last dimension."""
    # Sorted, so that the order in which runs were read cannot change it.
    ordered = np.sort(np.asarray(scores, float))
    if ordered.shape[-1] == 1:
        return np.stack([ordered[..., 0]] * 2)
    found = stats.bootstrap(
        (ordered,), iqm, n_resamples=RESAMPLES, axis=-1, method="percentile", batch=500, rng=0
    )
    return np.array(found.confidence_interval)


def improvement(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The chance that a seed of ours beats a seed of theirs; a tie counts half."""
    return float(np.sign(np.subtract.outer(ours, theirs)).mean() + 1) / 2


def can_tell(ours: Sequence[float], theirs: Sequence[float]) -> bool:
    """By the Mann-Whitney test at 5%, which is a test of that chance being one half."""
    possible = (len(ours) - 1) * (len(theirs) - 1) >= 6  # fewer cannot reach 5%, and most pairs stop here
    lopsided = abs(improvement(ours, theirs) - 0.5) > 0
    return possible and lopsided and bool(stats.mannwhitneyu(ours, theirs).pvalue < 0.05)
