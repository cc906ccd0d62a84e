"""Random changes to training scenes that keep their boxes true."""

from dataclasses import dataclass, replace

import numpy as np

from bench.geometry.boxes import axis_aligned
from bench.geometry.dispatch import kernel
from bench.geometry.scene import Scene
from bench.settings import setting


@dataclass(frozen=True)
class Augmentation:
    enabled: bool = setting(True, "Whether training scenes are changed at all.")
    mirror: bool = setting(True, "Mirror x in half of the scenes.")
    quarter_turns: bool = setting(True, "Turn by a random multiple of 90°.")
    yaw_degrees: float = setting(
        0.0, "Turn by up to this much more. Axis-aligned boxes grow to enclose.", 0, 180
    )
    scale: float = setting(0.1, "Scale by up to this share, up or down.", 0, 0.9)
    shift: float = setting(0.5, "Move by up to this many metres along each axis.", 0, 100)
    brightness: float = setting(0.1, "Scale each colour channel by up to this share.", 0, 1)
    mirror_y: bool = setting(False, "Mirror y too, in another half of the scenes.", since=3)
    normal_shift: bool = setting(
        False, "The shift is normal, with that standard deviation.", since=3
    )
    turn_empty: bool = setting(True, "Turn scenes without boxes too.", since=3)

    def apply(self, scene: Scene, rng: np.random.Generator, oriented: bool) -> Scene:
        if not self.enabled:
            return scene
        side = rng.choice((-1, 1)) if self.mirror else 1
        turn = np.pi / 2 * rng.integers(4) * self.quarter_turns
        turn += np.radians(rng.uniform(-self.yaw_degrees, self.yaw_degrees))
        turn *= self.turn_empty or len(scene.labelled) > 0
        if self.mirror_y and rng.integers(2):
            # That is the same as mirroring x and half a turn.
            side, turn = -side, turn + np.pi
        scale = 1 + rng.uniform(-self.scale, self.scale)
        normal = self.normal_shift
        shift = rng.normal(0, self.shift, 3) if normal else rng.uniform(-self.shift, self.shift, 3)
        gains = 1 + rng.uniform(-self.brightness, self.brightness, 3)

        cos, sin = np.cos(turn), np.sin(turn)
        matrix = scale * np.array([[side * cos, side * sin, 0], [-sin, cos, 0], [0, 0, 1]])
        boxes = scene.labelled.boxes
        yaws = boxes[:, 6] if side > 0 else np.pi - boxes[:, 6]
        boxes = np.column_stack([boxes[:, :3] @ matrix + shift, boxes[:, 3:6] * scale, yaws + turn])
        return replace(
            scene,
            points=_transform(scene.points, matrix, shift),
            colors=None if scene.colors is None else _tint(scene.colors, gains),
            truth=replace(scene.labelled, boxes=boxes if oriented else axis_aligned(boxes)),
            channels=scene.channels_turned(
                lambda each: _transform(each, matrix / scale, 0 * shift)
            ),
        )


CAMERA_FRAMES = Augmentation(quarter_turns=False, yaw_degrees=30)
"""For single views along +y, where the direction of view says which sides are hidden."""
SINGLE_OBJECTS = Augmentation(scale=0, shift=0)
"""For objects whose size is normalised."""

# NumPy's products would wake BLAS threads that then compete with training for the cores.


@kernel
def _transform(points: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    moved = np.empty_like(points)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            moved[i, axis] = (
                x * matrix[0, axis] + y * matrix[1, axis] + z * matrix[2, axis] + shift[axis]
            )
    return moved


@kernel
def _tint(colors: np.ndarray, gains: np.ndarray) -> np.ndarray:
    tinted = np.empty_like(colors)
    for i in range(len(colors)):
        for channel in range(3):
            tinted[i, channel] = min(colors[i, channel] * gains[channel], 1.0)
    return tinted
