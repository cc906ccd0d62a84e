"""Generated rooms as a user's folder of scans."""

from functools import cache
from pathlib import Path

import numpy as np

from bench.datasets.synthetic import Synthetic

HEADER = "scan,label,cx,cy,cz,dx,dy,dz,yaw"


@cache
def room(number):
    return Synthetic(Path(), Synthetic.defaults).read(f"test_{number:04}")


def scan_folder(root, count=3, val=1, change=lambda scene: scene, rename=str):
    """Returns the options that name it. The first scans are for validation."""
    root = Path(root)
    (root / "splits").mkdir(parents=True, exist_ok=True)
    rows = [HEADER]
    for k in range(count):
        scene = change(room(k))
        np.save(root / f"s{k}.npy", np.column_stack([scene.points, scene.colors]))
        objects = zip(scene.truth.labels, scene.truth.boxes.tolist(), strict=True)
        rows += [
            ",".join(map(str, [f"s{k}", rename(Synthetic.classes[c]), *b])) for c, b in objects
        ]
    (root / "labels.csv").write_text("\n".join(rows) + "\n")
    (root / "splits/val.txt").write_text("".join(f"s{k}\n" for k in range(val)))
    return "--data", "folder", "--root", root
