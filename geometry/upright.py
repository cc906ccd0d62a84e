"""Which way may be up in a scan, judged by its surfaces alone."""

from dataclasses import dataclass, replace

import numpy as np

from bench.geometry.coordinates import AXES, degrees_between, levelling, nearest_axis_name
from bench.geometry.patches import Patches, cell_keys
from bench.geometry.storeys import floors_of, levels, storey_floors, storeys_of

_VIEWS = {"z": "-y", "-z": "y"}
"""A camera's up by its direction of view, as in OpenCV and in OpenGL. Any other has z up."""
_WIDEST_VIEW, _NARROWEST_VIEW, _PIXEL = 60, 15, 0.03


@dataclass(frozen=True, eq=False)
class Candidate:
    up: np.ndarray
    evidence: float
    """About the log-odds that this is up, against the scan's other candidates."""
    height: float
    """The scan's extent along it, without stray points."""
    axes: np.ndarray
    """(3, 3) columns of a level frame whose x follows a wall."""


def candidates(patches: Patches) -> list[Candidate]:
    """Both senses of each direction that much surface faces."""
    return [candidate(patches, sign * axis) for axis in patches.axes for sign in (1, -1)]


def candidate(patches: Patches, up: np.ndarray) -> Candidate:
    axes = np.array(levelling(up))
    if walls := [each for each in patches.axes if abs(each @ up) < 0.2]:
        across = np.cross(up, walls[0]) / np.linalg.norm(np.cross(up, walls[0]))
        axes = np.column_stack([np.cross(across, up), across, up])
    if len(patches) < 2:
        return Candidate(up, 0, patches.size, axes)
    *plan, heights = (patches.centres @ axes).T
    low, high = np.quantile(heights, [0.02, 0.98])
    height = max(high - low, patches.size)
    shares, facing = (heights - low) / height, patches.facing(up)
    bottom, top = facing & (shares < 0.1), facing & (shares > 0.9)
    inner = facing & ~bottom & ~top
    length = max(3.2 * np.linalg.eigvalsh(np.cov(plan))[-1] ** 0.5, patches.size)
    # The weights are rounded from a logistic fit to generated rooms and single views.
    evidence = (
        8 * np.sqrt(bottom.mean())
        + 5 * np.sqrt((inner & (shares < 0.55)).mean())
        - 8 * np.sqrt((inner & (shares >= 0.55)).mean())
        + 14 * np.sqrt(patches.along(up).mean())
        + 6 * (shares[~bottom & ~top].clip(0, 1) - 0.5).sum() / max(1, (~bottom & ~top).sum())
        - 4 * np.log(height / length)
    )
    return Candidate(up, float(evidence), float(height), axes)


def by_storey(
    found: Candidate, patches: Patches, points: np.ndarray, scale: float = 1
) -> Candidate:
    """Judges each storey as a room, if a floor lies above the bottom. `scale` gives metres."""
    heights = patches.centres @ found.up * scale
    inner = heights[patches.facing(found.up)]
    inner = inner[(inner > heights.min() + 2) & (inner < heights.max() - 1)]
    layers = np.unique(inner // 0.3, return_counts=True)[1]
    # Most rooms have no large surface at a floor's height, and need no closer look.
    if layers.max(initial=0) < 0.015 * len(patches):
        return found
    sample = points[:: len(points) // 200_000 + 1]
    own = levels(np.einsum("ni,ij->nj", sample, found.axes * scale))
    floors = storey_floors(floors_of(own))
    if not floors:
        return found
    storeys = np.where(heights > floors[0] - 0.2, storeys_of(heights, floors), 0)
    numbers, weights = np.unique(storeys[storeys > 0], return_counts=True)
    rooms = [candidate(patches.subset(storeys == k), found.up) for k in numbers]
    evidence, height = np.average([(each.evidence, each.height) for each in rooms], 0, weights)
    return replace(found, evidence=max(evidence, found.evidence), height=height)


def camera_up(points: np.ndarray) -> np.ndarray | None:
    """The usual up of a camera's axes, if this sample of points is one view from the origin."""
    ranges = np.linalg.norm(points, axis=1)
    rays, ranges = points[ranges > 0] / ranges[ranges > 0, None], ranges[ranges > 0]
    if not len(rays) or (length := np.linalg.norm(view := rays.mean(0))) < 0.5:
        return None
    view = view / length
    edge = rays[np.argsort(rays @ view)[len(rays) // 50]]
    if not _NARROWEST_VIEW < degrees_between(view, edge) < _WIDEST_VIEW:
        return None
    # A room that lies off the origin fills a cone too, but has surfaces behind others.
    pixels = np.unique(cell_keys(rays, _PIXEL), return_inverse=True)[1]
    nearest = np.full(pixels.max() + 1, np.inf)
    np.minimum.at(nearest, pixels, ranges)
    if (ranges > 1.15 * nearest[pixels]).mean() > 0.12:
        return None
    return AXES[_VIEWS.get(nearest_axis_name(view), "z")]
