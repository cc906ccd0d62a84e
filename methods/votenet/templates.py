"""The size template of each class: its mean length, width and height in metres."""

import numpy as np

from bench.methods.blocks.sizes import THINNEST
from bench.methods.detector import Task

_SCANNET = {
    "cabinet": (0.769667, 0.811602, 0.925737),
    "bed": (1.876858, 1.84256, 1.193157),
    "chair": (0.61328, 0.614861, 0.71827),
    "sofa": (1.395501, 1.512155, 0.834436),
    "table": (0.979496, 1.067515, 0.632969),
    "door": (0.531663, 0.595558, 1.750015),
    "window": (0.962471, 0.724623, 1.148187),
    "bookshelf": (0.832219, 1.049094, 1.687566),
    "picture": (0.211322, 0.420616, 0.537285),
    "counter": (1.444007, 1.897083, 0.269857),
    "desk": (1.029426, 1.40408, 0.875543),
    "curtain": (1.376641, 0.655218, 1.681313),
    "refrigerator": (0.665082, 0.711119, 1.298853),
    "shower curtain": (0.419992, 0.379069, 1.751397),
    "toilet": (0.593596, 0.591249, 0.73919),
    "sink": (0.508676, 0.506561, 0.301362),
    "bathtub": (1.151153, 1.05463, 0.497068),
    "otherfurniture": (0.475353, 0.492495, 0.580212),
}
_SUNRGBD = {
    "bed": (2.114256, 1.6203, 0.927272),
    "table": (0.791118, 1.279516, 0.718182),
    "sofa": (0.923508, 1.867419, 0.845495),
    "chair": (0.591958, 0.552978, 0.827272),
    "toilet": (0.699104, 0.454178, 0.75625),
    "desk": (0.69519, 1.346299, 0.736364),
    "dresser": (0.528526, 1.002642, 1.172878),
    "night_stand": (0.500618, 0.632163, 0.683424),
    "bookshelf": (0.404671, 1.071108, 1.688889),
    "bathtub": (0.76584, 1.398258, 0.472728),
}


def size_templates(task: Task, published: bool) -> np.ndarray:
    """(classes, 3) the authors' table, if `published` and they have one for these classes.

    Otherwise each class has the mean of its training boxes, or a cubic metre if it has none.
    """
    for table in (_SCANNET, _SUNRGBD) if published else ():
        if table.keys() == set(task.classes):
            return np.array([table[name] for name in task.classes])
    sizes = (task.sizes[task.labels == label] for label in range(len(task.classes)))
    return np.array([own.mean(0) if len(own) else np.ones(3) for own in sizes]).clip(min=THINNEST)
