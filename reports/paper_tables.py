"""A board's tables as papers have them: in percent, with methods as rows and short captions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bench.metrics.box_ap import THRESHOLDS
from bench.reports import leaderboard
from bench.reports.by_class import class_aps, class_notes, mean_aps
from bench.reports.comparison import Board, Measure
from bench.reports.leaderboard import PERCENT, SPREAD, Table, has_seeds, of_subset


@dataclass(frozen=True)
class PaperTable:
    label: str
    table: Table
    ranked: bool = False
    """Whether the highest score in each numeric column is the best."""
    groups: Sequence[str] = ()
    """Headings that share the numeric columns equally."""
    upright: bool = False
    """Whether the numeric columns' headings are turned to take less width."""

    def best(self) -> set[tuple[int, int]]:
        """Returns the row and column of each best score. Scores that print alike are tied."""
        rows, cells = self.table.rows, set[tuple[int, int]]()
        if not self.ranked or len(rows) < 2:
            return cells
        for column in filter(self.table.numeric.__contains__, range(len(self.table.header))):
            means = {k: row[column].split()[0] for k, row in enumerate(rows)}
            scores = {k: float(text) for k, text in means.items() if text != "n/a"}
            cells |= {(k, column) for k in scores if scores[k] == max(scores.values())}
        return cells


def paper_tables(board: Board) -> list[PaperTable]:
    found = []
    for subset in leaderboard.subsets(board):
        found += [_accuracy(board, subset), _intervals(board, subset), _gaps(board, subset)]
    found += _by_class(board)
    masks = leaderboard.mask_table(board, PERCENT)
    found.append(PaperTable("masks", replace(masks, caption="Mask AP (%)"), ranked=True))
    for k, each in enumerate(found):
        notes = dict.fromkeys([*each.table.notes, *leaderboard.leaks(board)])
        found[k] = replace(each, table=replace(each.table, notes=list(notes)))
    found.append(PaperTable("cost", leaderboard.cost_table(board)))
    published = leaderboard.published_table(board, PERCENT)
    found.append(PaperTable("published", replace(published, caption="Published results (%)")))
    return [each for each in found if each.table.rows]


def _accuracy(board: Board, subset: str | None) -> PaperTable:
    rows, seeded = [], has_seeds(board)
    for entry in board.ranked(subset):
        row = [entry.name, str(len(entry.runs))]
        for suffix in THRESHOLDS:
            measured = entry.measured(Measure(suffix, subset))
            values = measured.values.tolist() if measured else []
            row += [PERCENT.spread(values), *[PERCENT.score(max(values, default=None))] * seeded]
        rows.append(row)
    measures = [str(Measure(suffix)) for suffix in THRESHOLDS]
    header = "method", "seeds", *(["mean", "best"] * len(measures) if seeded else measures)
    notes = [f"{board.title}.", *[SPREAD] * seeded, *leaderboard.caveats(board, subset)]
    table = Table("Box mAP (%)" + of_subset(subset), header, rows, notes, range(2, len(header)))
    groups = measures if seeded else []
    return PaperTable("map" + of_subset(subset), table, ranked=True, groups=groups)


def _intervals(board: Board, subset: str | None) -> PaperTable:
    rows = []
    for entry in board.ranked(subset):
        scores = (entry.measured(Measure(suffix, subset)) for suffix in THRESHOLDS)
        rows.append(
            [entry.name, *(PERCENT.span(each.interval() if each else None) for each in scores)]
        )
    header = "method", *(str(Measure(suffix)) for suffix in THRESHOLDS)
    caption = "95% intervals of box mAP (%)" + of_subset(subset)
    table = Table(caption, header, rows, [leaderboard.coverage(board)])
    return PaperTable("intervals" + of_subset(subset), table)


def _gaps(board: Board, subset: str | None) -> PaperTable:
    table = leaderboard.gap_table(board, subset, PERCENT)
    notes = ["Gaps are in percentage points."]
    return PaperTable("gaps" + of_subset(subset), replace(table, notes=notes))


def _by_class(board: Board) -> Iterator[PaperTable]:
    for suffix, threshold in THRESHOLDS.items():
        columns = [*class_aps(board, suffix).items(), *mean_aps(board, suffix).items()]
        header = "method", *(name for name, _ in columns)
        rows = [
            [entry.name, *(PERCENT.score(aps[k]) for _, aps in columns)]
            for k, entry in enumerate(board.entries)
        ]
        table = Table(
            f"AP@{threshold} (%) by class", header, rows, class_notes(board), range(1, len(header))
        )
        yield PaperTable(f"ap{suffix}", table, ranked=True, upright=True)
