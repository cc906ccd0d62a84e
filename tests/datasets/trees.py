"""Small datasets in the layouts that users have."""

import json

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
