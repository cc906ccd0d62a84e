"""The staircase decay of the learning rate in EPN's earlier code."""

from dataclasses import dataclass

from bench.methods.detector import Schedule
from bench.settings import setting

_DROP = 0.7


@dataclass(frozen=True)
class StaircaseSchedule(Schedule):
    drop_every: int | None = setting(
        None, "The rate is multiplied by 0.7 each time this many steps are done.", 1, since=3
    )

    def rate_factor_at(self, step: int, steps: int) -> float:
        drops = step // self.drop_every if self.drop_every else 0
        return super().rate_factor_at(step, steps) * _DROP**drops
