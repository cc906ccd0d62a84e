"""Small datasets in the layouts that users have."""

import json
import pickle

import numpy as np
import trimesh


def s3dis_room(root, area, name, objects):
    folder = root / f"Area_{area}" / name / "Annotations"
    folder.mkdir(parents=True)
    for stem, content in objects.items():
        if isinstance(content, bytes):
            (folder / f"{stem}.txt").write_bytes(content)
        else:
            np.savetxt(folder / f"{stem}.txt", content, "%.3f %.3f %.3f %d %d %d")
    return folder


def s3dis_room_from(root, area, name, scene, classes):
    """A generated room, with the classes that S3DIS lacks as clutter."""
    rows, truth = np.c_[scene.points, scene.colors * 255], scene.truth
    objects = {"wall_1": rows[truth.instances < 0]}
    for k, label in enumerate(truth.labels):
        objects[f"{classes[label].replace('shelf', 'case')}_{k + 1}"] = rows[truth.instances == k]
    return s3dis_room(root, area, name, objects)


POINTS = np.array([[0, 0, 0], [2, 1, 1], [5, 5, 0], [6, 7, 3], [9, 9, 9], [1, 1, 0.5]])
QUARTER_TURN = "0 -1 0 10 1 0 0 0 0 0 1 0 0 0 0 1"


def scannet_scan(root, id, groups=(("office chair", [7]), ("couch", [40]), ("wall", [3]))):
    """Six vertices in the segments 7, 7, 40, 40, 3 and 99. Without `groups`, a test scan."""
    folder = root / ("scans" if groups else "scans_test") / id
    folder.mkdir(parents=True)
    colors = np.tile([255, 51, 0, 255], (6, 1))
    mesh = trimesh.Trimesh(POINTS, [[0, 1, 2]], vertex_colors=colors, process=False)
    mesh.export(folder / f"{id}_vh_clean_2.ply")
    alignment = f"axisAlignment = {QUARTER_TURN}\n" if groups else ""
    (folder / f"{id}.txt").write_text(alignment + "colorHeight = 968\n")
    if groups:
        objects = [
            {"id": k, "objectId": k, "label": label, "segments": segments}
            for k, (label, segments) in enumerate(groups)
        ]
        (folder / f"{id}.aggregation.json").write_text(json.dumps({"segGroups": objects}))
        segments = json.dumps({"segIndices": [7, 7, 40, 40, 3, 99]})
        (folder / f"{id}_vh_clean_2.0.010000.segs.json").write_text(segments)
        table = "id\traw_category\tnyu40id\n1\twall\t1\n2\toffice chair\t5\n3\tcouch\t6\n"
        (root / "scannetv2-labels.combined.tsv").write_text(table)
    return folder


MATRIX = np.array(QUARTER_TURN.split(), float).reshape(4, 4)
CLOUD = np.c_[POINTS, np.tile([255, 51, 0], (6, 1))]
SCANNET_BOXES = [[9.5, 1, 0.5, 1, 2, 1], [4, 5.5, 1.5, 2, 1, 3]]


def mmdet3d(root, name, id, form, cloud, boxes, labels, masks=(), matrix=None, protocol=2):
    arrays = {
        "points": np.float32(cloud),
        **dict(zip(("instance_mask", "semantic_mask"), masks, strict=False)),
    }
    for kind, array in arrays.items():
        (root / kind).mkdir(parents=True, exist_ok=True)
        np.asarray(array).tofile(root / kind / f"{id}.bin")
    aligned = {} if matrix is None else {"axis_align_matrix": matrix}
    if form == "list":
        stored = {
            "gt_boxes_upright_depth": np.array(boxes),
            "class": np.array(labels),
            "name": np.array([]),
        }
        infos = [
            {
                "pts_path": f"points/{id}.bin",
                "annos": {"gt_num": len(boxes), **aligned, **(stored if boxes else {})},
            }
        ]
    else:
        objects = [
            {"bbox_3d": box, "bbox_label_3d": np.int64(k)}
            for box, k in zip(boxes, labels, strict=True)
        ]
        infos = {
            "data_list": [
                {"lidar_points": {"lidar_path": f"{id}.bin"}, "instances": objects, **aligned}
            ]
        }
    (root / name).write_bytes(pickle.dumps(infos, protocol))


def pointcept(folder, **labels):
    folder.mkdir(parents=True)
    for name, array in {
        "coord": np.float32(POINTS),
        "color": np.uint8(CLOUD[:, 3:]),
        **labels,
    }.items():
        np.save(folder / f"{name}.npy", array)
