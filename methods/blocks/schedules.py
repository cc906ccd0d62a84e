"""A learning rate that falls in steps."""

from dataclasses import dataclass

from bench.methods.detector import Schedule
from bench.settings import setting


@dataclass(frozen=True)
class SteppedSchedule(Schedule):
    drops: tuple[float, ...] = setting(
        (), "The rate falls tenfold at these shares of the way.", 0, 1
    )

    def rate_factor(self, progress: float) -> float:
        return super().rate_factor(progress) * 0.1 ** sum(progress >= drop for drop in self.drops)
