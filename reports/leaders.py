"""Which method leads a board, in words."""

from bench.metrics.intervals import Measured
from bench.reports.comparison import Board, Measure


def leaders(board: Board) -> list[str]:
    """Returns two sentences for each measure: who leads, and whether the lead is beyond noise."""
    sentences = []
    for measure in board.measures if len(board.entries) > 1 else ():
        scores = {each.name: own for each in board.entries if (own := each.measured(measure))}
        if len(scores) > 1:
            sentences.append(_leader(measure, scores))
    return sentences


def _leader(measure: Measure, scores: dict[str, Measured]) -> str:
    means = {name: float(own.values.mean()) for name, own in scores.items()}
    first, second, *_ = sorted(means, key=lambda name: -means[name])
    opening = f"At {measure}, {first}"
    if means[first] == means[second]:
        *between, last = (name for name in means if name != first and means[name] == means[first])
        return (
            f"{', '.join([opening, *between])} and {last} tie for the lead at {means[first]:.3f}."
        )
    if (gap := scores[first].gap_to(scores[second])) is None:
        verdict = "cannot be told from noise with so few rooms"
    elif not gap.excludes_zero:
        verdict = "is within noise"
    elif min(len(scores[first].values), len(scores[second].values)) == 1:
        verdict = "holds across rooms, but may change with the training seed"
    else:
        verdict = "is more than noise"
    return f"{opening} leads with {means[first]:.3f}. Its lead over {second} {verdict}."
