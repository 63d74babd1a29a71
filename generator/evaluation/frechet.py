"""The Fréchet distance between two sets of features, which are seen a batch at a time. NumPy only."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
_BATCH_ROWS = 256


class Moments:
    """The mean and covariance of all rows added. Its memory does not grow with their number."""

    def __init__(self) -> None:
        self.count, self._merged = 0, 0
        self._mean: Floats = np.zeros(1)
        self._scatter: Floats = np.zeros((1, 1))
        self._waiting: list[Floats] = []

    def add(self, features: ArrayLike) -> None:
        """[N, D]."""
        rows = np.array(features, np.float64)
        if not np.isfinite(rows).all():
            raise FloatingPointError("the backbone gave features that are not finite")
        if len(rows):
            self._waiting.append(rows)
            self.count += len(rows)
        # A merge passes over the whole D by D matrix, however few rows it brings.
        if self.count - self._merged >= _BATCH_ROWS:
            self._merge()

    def gaussian(self) -> tuple[Floats, Floats]:
        """The mean [D] and the unbiased covariance [D, D], of at least two rows."""
        if self.count < 2:
            raise ValueError(f"a covariance needs two samples, not {self.count}")
        self._merge()
        return self._mean, self._scatter / (self.count - 1)

    def _merge(self) -> None:
        """Each batch is centred on its own mean, so a large offset costs no precision."""
        if not self._waiting:
            return
        rows, self._waiting = np.concatenate(self._waiting), []
        mean, share = rows.mean(axis=0), len(rows) / self.count
        centred, step = rows - mean, mean - self._mean
        self._scatter = self._scatter + centred.T @ centred + np.outer(step, step) * (self._merged * share)
        self._mean, self._merged = self._mean + step * share, self.count


def frechet_distance(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> float:
    """The squared 2-Wasserstein distance of two Gaussians, each a mean and a covariance, which may be singular."""
    (mean_a, cov_a), (mean_b, cov_b) = first, second
    # With cov = F F', the trace of the root of cov_a cov_b is the sum of the singular values of F_a' F_b.
    shared = np.linalg.svd(_factor(cov_a).T @ _factor(cov_b), compute_uv=False).sum()
    return max(0.0, float(np.square(mean_a - mean_b).sum() + np.trace(cov_a) + np.trace(cov_b) - 2 * shared))


def _factor(covariance: Floats) -> Floats:
    """[D, rank]."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(values[-1], 0) * len(values) * np.finfo(float).eps
    return vectors[:, kept] * np.sqrt(values[kept])
