"""How much a mean AP owes to the choice of rooms and of seeds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from bench.metrics.ranking import Ranking, by_class, envelope

RESAMPLES = 1000


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True, eq=False)
class Measured:
    """One method's score over its seeds."""

    values: np.ndarray
    """(seeds,) each seed's score on the whole split, without resampling."""
    resampled: np.ndarray
    """(resamples,) the mean over the seeds on each resample of the rooms."""
    rooms: int

    @property
    def deviation(self) -> float | None:
        return float(self.values.std(ddof=1)) if len(self.values) > 1 else None

    def interval(self) -> Interval | None:
        found = _interval(self.values.mean(), self.resampled, self.rooms, [self.values])
        return found and Interval(found.mean, max(found.low, 0), min(found.high, 1))

    def gap_to(self, other: Measured) -> Interval | None:
        """Paired over rooms, which both were scored on, and not over seeds, which share nothing."""
        gap = self.values.mean() - other.values.mean()
        resampled = self.resampled - other.resampled
        return _interval(gap, resampled, self.rooms, [self.values, other.values])


def room_of(id: str) -> str:
    """The name of a scene's room. ScanNet scans a room several times, under one prefix."""
    return id[:9].lower() if re.fullmatch(r"scene\d{4}_\d\d", id, re.IGNORECASE) else id


def rooms_of(ids: Sequence[str]) -> np.ndarray:
    """For each scene id, the index of its room. Scans of one room share an index."""
    return np.unique(list(map(room_of, ids)), return_inverse=True)[1]


def room_draws(rooms: int, resamples: int = RESAMPLES) -> np.ndarray:
    """(rooms, resamples) how often each room is drawn. The same in every call."""
    draws = np.random.default_rng(0).multinomial(rooms, np.full(rooms, 1 / rooms), resamples)
    return np.ascontiguousarray(draws.T, np.float32)


def resampled_aps(
    ranking: Ranking, threshold: float, classes: int, rooms: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """(classes, resamples) the exact AP with each room counted as often as it is drawn.

    Only the number of wrong detections between one hit and the next matters, so these are counted
    once for each room, and every resample is then one column of a product.
    """
    hits, aps = ranking.hits(threshold), np.full((classes, draws.shape[1]), np.nan)
    for label, rows in enumerate(by_class(ranking.labels, classes)[:classes]):
        room_indices, right = rooms[ranking.scenes[rows]], hits[rows]
        next_hit = right.cumsum()
        counted = ~right & (next_hit < right.sum())
        places = next_hit[counted], room_indices[counted]
        ones = np.ones(counted.sum(), np.float32)
        wrong = sparse.csr_array((ones, places), (right.sum(), len(draws)))
        weights = draws[room_indices[right]]
        found = weights.cumsum(0, np.float64)
        areas = (weights * envelope(found, found + (wrong @ draws).cumsum(0, np.float64))).sum(0)
        totals = draws[rooms[ranking.object_scenes[ranking.object_labels == label]]].sum(0)
        aps[label] = areas / np.where(totals > 0, totals, np.nan)
    return aps


def _interval(
    mean: float, resampled: np.ndarray, rooms: int, seeds: Sequence[np.ndarray]
) -> Interval | None:
    """Student's 95% interval on the sum of the variances, with Satterthwaite's degrees of freedom.

    Few seeds know their own variance badly, which resampling them would overlook.
    """
    resampled = resampled[np.isfinite(resampled)]
    if rooms < 2 or len(resampled) < 2:
        return None
    parts = [(resampled.var(ddof=1) * rooms / (rooms - 1), rooms - 1)]
    parts += [(each.var(ddof=1) / len(each), len(each) - 1) for each in seeds if len(each) > 1]
    variance = sum(part for part, _ in parts)
    reach = 0.0
    if variance > 1e-24:
        freedom = variance**2 / sum(part**2 / free for part, free in parts)
        reach = stdtrit(freedom, 0.975) * variance**0.5
    return Interval(float(mean), float(mean - reach), float(mean + reach))
