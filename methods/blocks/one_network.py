"""The base of detectors that are one network, trained in one stage."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.squaring import detect_squared, squared
from bench.methods.blocks.surfaces import color_dropout_setting, with_color_dropout
from bench.methods.detector import Detector, Losses, Schedule, Stage
from bench.settings import setting


@dataclass(frozen=True)
class SteppedSchedule(Schedule):
    drops: tuple[float, ...] = setting(
        (), "The rate falls tenfold at these shares of the way.", 0, 1
    )

    def rate_factor(self, progress: float) -> float:
        return super().rate_factor(progress) * 0.1 ** sum(progress >= drop for drop in self.drops)


QUICK_SCHEDULE = SteppedSchedule(epochs=1, min_steps=1500, batch_size=2, decay="cosine")


@dataclass(frozen=True)
class OneNetworkConfig:
    color_dropout: float = color_dropout_setting()
    square: bool = setting(
        False, "If boxes have a yaw, work in the frame of the scene's walls.", affects="weights"
    )
    averaging: float = setting(
        0.0, "End with the mean weights of this last share of the steps.", 0, 1, affects="training"
    )
    schedule: SteppedSchedule = SteppedSchedule()


class OneNetwork(Detector):
    config: OneNetworkConfig

    @abstractmethod
    def find(self, scenes: Sequence[Scene]) -> list[Detections]:
        """Detects in each scene, and gives the boxes in that scene's frame as it was passed."""

    @abstractmethod
    def loss(self, scenes: Sequence[Scene]) -> Losses: ...

    def stages(self) -> Sequence[Stage]:
        config = self.config
        return [Stage("network", self, config.schedule, self._loss, averaging=config.averaging)]

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        if self._squares:
            return detect_squared(self.find, scenes, self.device)
        return self.find(scenes)

    def _loss(self, scenes: Sequence[Scene]) -> Losses:
        if self._squares:
            scenes = squared(scenes, self.device)[0]
        return self.loss(with_color_dropout(scenes, self.config.color_dropout))

    @property
    def _squares(self) -> bool:
        return self.config.square and self.task.oriented
