"""One small scan, and writers of it in each format."""

import numpy as np
import pytest

from bench.datasets.formats.reader import ScanOptions

POINTS = np.array([[0.125, 0.25, 0.5], [1.125, -2.25, 1.5], [3.5, 1.25, 0.75], [2, 2, 2]])
RGB = np.array([[255, 51, 0], [10, 20, 30], [110, 120, 130], [0, 0, 1]])
SURVEY = np.array([512_345.678, 5_412_345.678, 432.1])
STATED = ScanOptions("m", "z")
ROWS = "0.125 0.25 0.5 255 51 0\n1.125 -2.25 1.5 10 20 30\n3.5 1.25 0.75 110 120 130\n2 2 2 0 0 1\n"


def ply(path, points=POINTS, colors=RGB, color_type="u1", form="binary_little_endian", faces=()):
    kinds = {"u1": "uchar", "u2": "ushort", "f4": "float", "f8": "double"}
    fields = [
        ("intensity", "f4"),
        *((name, "f8") for name in "xyz"),
        *((n, color_type) for n in ("red", "green", "blue")),
    ]
    order = ">" if "big" in form else "<"
    rows = np.array(
        [(7, *p, *c) for p, c in zip(points, colors, strict=True)],
        [(n, order + t) for n, t in fields],
    )
    head = [
        f"ply\nformat {form} 1.0\nelement vertex {len(rows)}",
        *(f"property {kinds[t]} {n}" for n, t in fields),
    ]
    head += [f"element face {len(faces)}\nproperty list uchar int vertex_indices"] * bool(faces)
    lines = [
        " ".join(map(str, row)) + "\n" for row in [*rows.tolist(), *((len(f), *f) for f in faces)]
    ]
    body = "".join(lines).encode() if form == "ascii" else rows.tobytes()
    path.write_bytes("\n".join([*head, "end_header\n"]).encode() + body)


def las(path, points=POINTS, scale=257):
    laspy = pytest.importorskip("laspy")
    header = laspy.LasHeader(point_format=2)
    header.offsets, header.scales = points.min(0).round(), [0.001] * 3
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = points.T
    cloud.red, cloud.green, cloud.blue = RGB.T * scale
    cloud.write(path)


def e57(path, points=POINTS):
    """Two scans, each about its own position."""
    with pytest.importorskip("pye57").E57(str(path), "w") as file:
        for own, colors in zip(np.split(points, 2), np.split(RGB, 2), strict=True):
            fields = {
                f"cartesian{a}": v for a, v in zip("XYZ", (own - own[0]).T.copy(), strict=True)
            }
            fields |= {
                f"color{c}": v
                for c, v in zip(("Red", "Green", "Blue"), colors.T.copy(), strict=True)
            }
            file.write_scan_raw(fields, rotation=np.array([1.0, 0, 0, 0]), translation=own[0])


def pcd(path, points=POINTS):
    head = "VERSION 0.7\nFIELDS x y z rgb\nSIZE 8 8 8 4\nTYPE F F F U\n"
    head += "COUNT 1 1 1 1\nWIDTH 4\nHEIGHT 1\nPOINTS 4\nDATA ascii\n"
    packed = RGB @ [65536, 256, 1]
    path.write_text(
        head + "".join(f"{x} {y} {z} {c}\n" for (x, y, z), c in zip(points, packed, strict=True))
    )


WRITERS = {
    "binary.ply": ply,
    "big.PLY": lambda path, points=POINTS: ply(path, points, form="binary_big_endian"),
    "ascii.ply": lambda path, points=POINTS: ply(path, points, form="ascii"),
    "16bit.ply": lambda path, points=POINTS: ply(path, points, RGB * 257, "u2"),
    "float.ply": lambda path, points=POINTS: ply(path, points, RGB / 255, "f4"),
    "a.las": las,
    "8bit.laz": lambda path, points=POINTS: las(path, points, 1),
    "a.e57": e57,
    "a.pcd": pcd,
    "a.npy": lambda path, points=POINTS: np.save(path, np.c_[points, RGB / 255]),
    "a.xyz": lambda path, points=POINTS: np.savetxt(path, np.c_[points, RGB]),
    "a.obj": lambda path, points=POINTS: np.savetxt(
        path, np.c_[points, RGB / 255], "v" + " %.6f" * 6
    ),
}
