"""One small scan, and writers of it in each format."""

import json
import struct
from base64 import b64encode

import DracoPy
import imagecodecs
import numpy as np
import pytest

from bench.datasets.formats.reader import scene_of
from bench.datasets.formats.sources import ScanSource

POINTS = np.array([[0.125, 0.25, 0.5], [1.125, -2.25, 1.5], [3.5, 1.25, 0.75], [2, 2, 2]])
RGB = np.array([[255, 51, 0], [10, 20, 30], [110, 120, 130], [0, 0, 1]])
PACKED = np.uint32(RGB @ [65536, 256, 1])
SURVEY = np.array([512_345.678, 5_412_345.678, 432.1])
STATED = ("m", "z")
ROWS = "0.125 0.25 0.5 255 51 0\n1.125 -2.25 1.5 10 20 30\n3.5 1.25 0.75 110 120 130\n2 2 2 0 0 1\n"


def read_scan(path, stated=()):
    """The scan as it lies, in the `stated` units and up axis."""
    source = ScanSource.of(path, *stated)
    return scene_of(raw := source.read(), source.assumed(raw), source.name)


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


def las(path, points=POINTS, scale=257, keys=None, wkt=None, extended=False):
    laspy = pytest.importorskip("laspy")
    header = laspy.LasHeader(point_format=7 if wkt else 2)
    if keys:
        entries = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
        header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.uint16(entries).tobytes()))
    if wkt:
        header.evlrs = laspy.vlrs.vlrlist.VLRList()
        records = header.evlrs if extended else header.vlrs
        records.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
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


def pcd(path, points=POINTS, form="ascii", fields=None, height=1):
    """`fields` are (name, array) pairs, in place of the points and their packed colour."""
    fields = fields or [*zip("xyz", points.T, strict=True), ("rgb", PACKED)]
    names, count = [name for name, _ in fields], len(fields[0][1])
    arrays = [values.reshape(count, -1) for _, values in fields]
    head = {
        "VERSION": ["0.7"],
        "FIELDS": names,
        "SIZE": [each.itemsize for each in arrays],
        "TYPE": [each.dtype.kind.upper() for each in arrays],
        "COUNT": [each.shape[1] for each in arrays],
        "WIDTH": [count // height],
        "HEIGHT": [height],
        "POINTS": [count],
        "DATA": [form],
    }
    rows = [[each[k] for each in arrays] for k in range(count)]
    if form == "ascii":
        body = "".join(" ".join(str(v) for each in row for v in each) + "\n" for row in rows)
        body = body.encode()
    elif form == "binary":
        body = b"".join(each.tobytes() for row in rows for each in row)
    else:
        plain = b"".join(values.tobytes() for name, values in fields if name != "_")
        packed = imagecodecs.lzf_encode(plain)
        body = struct.pack("<II", len(packed), len(plain)) + packed
    lines = (" ".join(map(str, [key, *values])) + "\n" for key, values in head.items())
    path.write_bytes("".join(lines).encode() + body)


class Gltf:
    """Builds a file of one primitive in one node. Tests add to its JSON, which is `tree`."""

    def __init__(self, mode=0, **attributes):
        self.binary, self.node = b"", {"mesh": 0}
        self.primitive = {"mode": mode}
        self.tree = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}
        self.tree |= {"scenes": [{"nodes": [0]}], "nodes": [self.node]}
        self.tree["meshes"] = [{"primitives": [self.primitive]}]
        attributes = {"POSITION": np.float32(POINTS)} | attributes
        self.primitive["attributes"] = {name: self.accessor(v) for name, v in attributes.items()}

    def view(self, content):
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(content)}
        self.binary += content + bytes(-len(content) % 4)
        self.tree["bufferViews"].append(view)
        return len(self.tree["bufferViews"]) - 1

    def accessor(self, values):
        """Rows of integers are normalised."""
        kinds = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
        accessor = {
            "bufferView": self.view(values.tobytes()),
            "componentType": kinds[values.dtype.str[1:]],
            "count": len(values),
            "type": f"VEC{values.shape[1]}" if values.ndim == 2 else "SCALAR",
            "normalized": values.dtype.kind != "f" and values.ndim == 2,
        }
        self.tree["accessors"].append(accessor)
        return len(self.tree["accessors"]) - 1

    def save(self, path, uri=None):
        buffer = {"byteLength": len(self.binary)}
        if path.suffix == ".gltf":
            embedded = "data:application/octet-stream;base64," + b64encode(self.binary).decode()
            buffer["uri"] = uri or embedded
        content = json.dumps(self.tree | {"buffers": [buffer]}).encode()
        if path.suffix == ".glb":
            content += b" " * (-len(content) % 4)
            size = 28 + len(content) + len(self.binary)
            content = struct.pack("<4sIII4s", b"glTF", 2, size, len(content), b"JSON") + content
            content += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        path.write_bytes(content)
        return path


def draco(faces=None, **options):
    return DracoPy.encode(POINTS, faces, quantization_bits=20, colors=np.uint8(RGB), **options)


def draco_gltf(faces=((0, 1, 2), (1, 3, 2))):
    file = Gltf(4 if faces else 0, COLOR_0=np.uint8(RGB))
    content = draco(faces and np.array(faces), preserve_order=True)
    decoded = DracoPy.decode(content).attributes
    ids = {each["attribute_type"]: each["unique_id"] for each in decoded}
    for accessor in file.tree["accessors"]:
        del accessor["bufferView"]
    own = {"bufferView": file.view(content), "attributes": {"POSITION": ids[0], "COLOR_0": ids[2]}}
    file.primitive["extensions"] = {"KHR_draco_mesh_compression": own}
    file.tree["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    return file


def splats(path, **columns):
    columns = dict(zip("xyz", POINTS.T, strict=True)) | columns
    head = ["ply", "format binary_little_endian 1.0", f"element vertex {len(POINTS)}"]
    head += [*(f"property float {name}" for name in columns), "end_header\n"]
    rows = np.float32(np.column_stack(list(columns.values())))
    path.write_bytes("\n".join(head).encode() + rows.tobytes())
    return path


def room_rows(count=600):
    """x, y and z in a room, and colours from 0 to 255."""
    rng = np.random.default_rng(0)
    points, colors = rng.uniform(0, [6, 4, 2.5], (count, 3)), rng.integers(256, size=(count, 3))
    return np.float32(np.c_[points, colors])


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
    "binary.pcd": lambda path, points=POINTS: pcd(path, points, "binary"),
    "compressed.pcd": lambda path, points=POINTS: pcd(path, points, "binary_compressed"),
    "organised.npy": lambda path, points=POINTS: np.save(path, np.c_[points, RGB].reshape(2, 2, 6)),
    "a.npy": lambda path, points=POINTS: np.save(path, np.c_[points, RGB / 255]),
    "a.xyz": lambda path, points=POINTS: np.savetxt(path, np.c_[points, RGB]),
    "a.obj": lambda path, points=POINTS: np.savetxt(
        path, np.c_[points, RGB / 255], "v" + " %.6f" * 6
    ),
}
