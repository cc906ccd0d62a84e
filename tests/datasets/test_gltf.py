import io
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image

from bench.datasets.formats.by_suffix import read_raw
from bench.datasets.formats.colors import srgb_to_linear
from bench.errors import UserError
from tests.datasets.scan_files import POINTS, RGB, Gltf, draco, draco_gltf, room_rows

LINEAR = srgb_to_linear(RGB / 255)
CORNERS = np.float32([[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]])


def textured(uv=CORNERS, uri=None, **attributes):
    """Each vertex lies on the texel with its colour."""
    file, image = Gltf(TEXCOORD_0=uv, **attributes), io.BytesIO()
    Image.fromarray(np.uint8(RGB).reshape(2, 2, 3)).save(image, "png")
    file.primitive["material"] = 0
    file.base = {"baseColorTexture": {"index": 0}}
    file.tree["materials"] = [{"pbrMetallicRoughness": file.base}]
    file.tree["textures"] = [{"source": 0}]
    file.tree["images"] = [{"uri": uri} if uri else {"bufferView": file.view(image.getvalue())}]
    return file, image.getvalue()


@pytest.mark.parametrize("name", ["a.glb", "a.gltf"])
@pytest.mark.parametrize("colors", [np.float32(LINEAR), np.uint16(np.rint(LINEAR * 65535))])
def test_linear_vertex_colours_become_srgb(name, colors, tmp_path):
    scan = read_raw(Gltf(COLOR_0=colors).save(tmp_path / name))
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_allclose(scan.colors, RGB / 255, atol=1e-3)
    assert (scan.up, scan.units, scan.faces) == ("y", None, None)


def test_trimesh_stores_srgb_which_is_kept(tmp_path):
    trimesh.PointCloud(POINTS, np.uint8(RGB)).export(path := tmp_path / "a.glb")
    np.testing.assert_allclose(read_raw(path).colors, RGB / 255, atol=1e-6)


def test_a_factor_is_linear(tmp_path):
    file, _ = textured()
    file.base.clear()
    file.base["baseColorFactor"] = [0.2140, 1, 0, 1]
    assert np.allclose(read_raw(file.save(tmp_path / "a.glb")).colors, [0.5, 1, 0], atol=1e-3)


def test_white_vertices_do_not_hide_a_texture(tmp_path):
    file, _ = textured(CORNERS + 2, COLOR_0=np.ones((4, 4), "f4"))
    np.testing.assert_allclose(read_raw(file.save(tmp_path / "a.glb")).colors, RGB / 255, atol=1e-5)


def test_quantised_positions_and_texture_coordinates(tmp_path):
    positions = np.int16(np.rint(np.c_[POINTS, np.zeros(4)] / 4 * 32767))
    file, _ = textured(np.uint16(CORNERS * 65535 / 16), POSITION=positions)
    file.tree["accessors"][0]["type"], file.tree["bufferViews"][0]["byteStride"] = "VEC3", 8
    file.base["baseColorTexture"]["extensions"] = {"KHR_texture_transform": {"scale": [16, 16]}}
    file.tree["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_texture_transform"]
    file.node["scale"] = [4, 4, 4]
    scan = read_raw(file.save(tmp_path / "a.glb"))
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-4)
    np.testing.assert_allclose(scan.colors, RGB / 255, atol=1e-5)


def test_a_child_is_scaled_turned_and_moved_within_its_parent(tmp_path):
    file = Gltf()
    file.node |= {"scale": [2, 1, 1], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]}
    file.node["translation"] = [0, 0, 1]
    file.tree["nodes"].append({"children": [0], "matrix": [*np.eye(4).flat[:12], 10, 0, 0, 1]})
    del file.tree["scenes"]
    x, y, z = POINTS.T
    points = read_raw(file.save(tmp_path / "a.glb")).points
    np.testing.assert_allclose(points, np.c_[10 - y, 2 * x, z + 1])


def test_a_sparse_accessor_replaces_its_rows(tmp_path):
    file = Gltf()
    indices = {"bufferView": file.view(b"\2"), "componentType": 5121}
    values = {"bufferView": file.view(np.float32([7, 8, 9]).tobytes())}
    file.tree["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": values}
    assert read_raw(file.save(tmp_path / "a.glb")).points[2:].tolist() == [[7, 8, 9], [2, 2, 2]]


@pytest.mark.parametrize(("mode", "second"), [(5, [1, 2, 3]), (6, [0, 2, 3])])
def test_strips_and_fans_become_triangles(mode, second, tmp_path):
    assert read_raw(Gltf(mode).save(tmp_path / "a.glb")).faces.tolist() == [[0, 1, 2], second]


def test_vertices_that_no_face_uses_are_left_out(tmp_path):
    file = Gltf(4)
    file.primitive["indices"] = file.accessor(np.uint16([3, 0, 2]))
    scan = read_raw(file.save(tmp_path / "a.glb"))
    assert (len(scan.points), scan.points[scan.faces[0]].tolist()) == (
        3,
        POINTS[[3, 0, 2]].tolist(),
    )


def test_buffers_and_textures_beside_the_file(tmp_path):
    file, image = textured(uri="maps/my%20wall.png")
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/my wall.png").write_bytes(image)
    (tmp_path / "a.bin").write_bytes(file.binary)
    scan = read_raw(file.save(tmp_path / "a.gltf", "a.bin"))
    np.testing.assert_allclose(scan.colors, RGB / 255, atol=1e-5)
    with pytest.raises(UserError, match=r"the buffer of a\.gltf"):
        read_raw(tmp_path / "a.bin")


def test_points_may_share_their_name_with_a_gltf(tmp_path):
    Gltf().save(tmp_path / "a.gltf")
    room_rows().tofile(tmp_path / "a.bin")
    assert len(read_raw(tmp_path / "a.bin").points) == 600


@pytest.mark.parametrize("uri", ["../b", "%2E%2E/b", "..\\b", "link", "{}/b", "file://{}/b"])
def test_nothing_outside_the_files_folder_is_read(uri, tmp_path):
    (folder := tmp_path / "scan").mkdir()
    (folder / "link").symlink_to(tmp_path / "b")
    file, image = textured(uri=(uri := uri.format(tmp_path)))
    (tmp_path / "b").write_bytes(file.binary)
    with pytest.raises(UserError, match="outside its folder"):
        read_raw(file.save(folder / "a.gltf", uri))
    (tmp_path / "b").write_bytes(image)
    scan = read_raw(file.save(folder / "a.gltf"))
    assert scan.colors is None
    assert "outside its folder" in scan.notes[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"extensionsUsed": ["EXT_mesh_gpu_instancing"]}, "EXT_mesh_gpu_instancing"),
        ({"nodes": [{"children": [0]}]}, "its own ancestor"),
        ({"nodes": {"first": {}}}, r"not glTF 2\.0"),
        ({"accessors": [{"componentType": 5126, "count": 4, "type": "VEC3"}]}, "has no data"),
        ({"accessors": [{"componentType": 5126, "count": 10**9, "type": "VEC3"}]}, "the limit"),
    ],
)
def test_what_cannot_be_decoded_is_named(changes, message, tmp_path):
    file = Gltf()
    file.tree |= changes
    with pytest.raises(UserError, match=message):
        read_raw(file.save(tmp_path / "a.glb"))


def test_a_missing_buffer_is_named(tmp_path):
    with pytest.raises(UserError, match=r"needs the file 'lost\.bin'"):
        read_raw(Gltf().save(tmp_path / "a.gltf", "lost.bin"))


@pytest.mark.parametrize("faces", [None, [[0, 1, 2], [1, 3, 2]]])
def test_draco_alone_and_in_gltf(faces, tmp_path):
    (path := tmp_path / "a.drc").write_bytes(draco(faces and np.array(faces), preserve_order=True))
    alone, inside = read_raw(path), read_raw(draco_gltf(faces).save(tmp_path / "a.glb"))
    for scan, colors in (alone, alone.colors), (inside, srgb_to_linear(inside.colors)):
        np.testing.assert_allclose(scan.points, POINTS, atol=1e-4)
        np.testing.assert_allclose(colors, RGB / 255, atol=1e-5)
        assert (None if scan.faces is None else scan.faces.tolist()) == faces


@pytest.mark.parametrize("metadata", [False, True])
def test_a_draco_cloud_that_announces_too_many_points(metadata, tmp_path):
    content = draco(create_metadata=metadata)
    (path := tmp_path / "a.drc").write_bytes(content)
    assert len(read_raw(path).points) == 4
    path.write_bytes(content.replace(b"\4\0\0\0\1", struct.pack("<IB", 10**9, 1), 1))
    with pytest.raises(UserError, match="1,000,000,000 points"):
        read_raw(path)


@pytest.mark.parametrize("name", ["polycam_flat.glb", "polycam_room.gltf"])
def test_real_files_match_trimesh(name, real_data):
    scan = read_raw(path := real_data / "wild" / name)
    mesh = trimesh.load_scene(path, process=False).to_mesh()
    assert trimesh.Trimesh(scan.points, scan.faces).area == pytest.approx(mesh.area)
    np.testing.assert_allclose(scan.points.mean(0), mesh.vertices.mean(0), atol=1e-6)
