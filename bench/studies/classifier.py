"""The thesis's classifier against 3D convolutions, on objects, instances and proposals (5.4)."""

from itertools import product

import numpy as np

from bench.methods.tangent_frcnn.measures import confusion
from bench.metrics.classification import accuracies, overall_accuracy, precisions, recalls
from bench.metrics.scores import mean
from bench.reports.figures import Confusion
from bench.reports.findings import Findings, Row, Sheet
from bench.studies.lab import Lab, published
from bench.studies.masks import DEPTH_ALONE

# Both networks see only shape, on 24³ cells of 7 cm, and do nothing but classify.
_PLAIN = {
    "encoder.voxel_size": 0.07,
    "grid_side": 6,
    "context": 0,
    "background": False,
    "min_iou": 0.1,
}
_OBJECTS_IN_A_STEP = 16
_NOTE = (
    "A class's accuracy is against all others together. The first three figures for Table 6 are "
    "the means of its classes."
)
_MEASURES = {"accuracy": accuracies, "precision": precisions, "recall": recalls}
_MEANS = "mean accuracy", "mean precision", "mean recall", "overall accuracy"
_SHAPENET = "bench", "cabinet", "chair", "display", "sofa", "table"
_S3DIS = "window", "door", "table", "chair", "sofa", "bookcase", "board"
_TABLE_6 = {
    "tangent, objects, accuracy": (0.902, 0.95, 0.967, 0.963, 0.927, 0.928),
    "tangent, objects, precision": (0.769, 0.783, 0.911, 0.78, 0.811, 0.816),
    "tangent, objects, recall": (0.595, 0.898, 0.927, 0.884, 0.815, 0.812),
}
_TABLES_8_11 = {
    "tangent, instances, accuracy": (0.97, 0.983, 0.966, 0.967, 0.993, 0.926, 0.984),
    "tangent, instances, precision": (0.795, 0.894, 0.87, 0.967, 0.857, 0.859, 0.85),
    "tangent, instances, recall": (0.673, 1, 0.955, 0.922, 0.545, 0.843, 0.81),
    "tangent, proposals, accuracy": (0.978, 0.963, 0.895, 0.884, 0.970, 0.896, 0.993),
    "tangent, proposals, precision": (0.761, 0.519, 0.693, 0.838, 0.25, 0.818, 0.750),
    "tangent, proposals, recall": (0.385, 0.470, 0.718, 0.921, 0.078, 0.791, 0.130),
    "grid, instances, accuracy": (0.966, 0.99, 0.985, 0.972, 0.99, 0.937, 0.979),
    "grid, instances, precision": (0.735, 0.947, 0.949, 0.968, 0.583, 0.869, 0.800),
    "grid, instances, recall": (0.692, 0.984, 0.968, 0.938, 0.636, 0.885, 0.762),
}
_TABLES_9_10 = {
    "tangent, instances": (0.970, 0.870, 0.821, 0.894),
    "tangent, proposals": (0.940, 0.661, 0.499, 0.789),
    "grid, instances": (0.974, 0.836, 0.838, 0.909),
}


def classifier(lab: Lab) -> Findings:
    labs = {"objects": lab.on_objects(), "instances": lab, "proposals": lab}
    means, panels = [], []
    by_class: dict[str, list[Row]] = {regions: [] for regions in labs}
    for convolutions, (regions, own) in product(("tangent", "grid"), labs.items()):
        name, counts = f"{convolutions}, {regions}", _confusion(own, convolutions, regions)
        values = {measure: function(counts) for measure, function in _MEASURES.items()}
        figures = [*map(mean, values.values()), overall_accuracy(counts)]
        means.append(own.row(name, dict(zip(_MEANS, figures, strict=True))))
        by_class[regions] += [
            own.row(f"{name}, {measure}", dict(zip(own.classes, each, strict=True)))
            for measure, each in values.items()
        ]
        panels.append(Confusion(f"{name} ({own.split.data})", own.classes, counts))
    table_6 = {"tangent, objects": (*np.mean(list(_TABLE_6.values()), 1).tolist(), 0.819)}
    means += published("ShapeNet (thesis, Table 6)", _MEANS, table_6)
    means += published("S3DIS (thesis, Tables 9 and 10)", _MEANS, _TABLES_9_10)
    objects = by_class["objects"] + published("ShapeNet (thesis, Table 6)", _SHAPENET, _TABLE_6)
    rooms = by_class["instances"] + by_class["proposals"]
    rooms += published("S3DIS (thesis, Tables 7, 8 and 11)", _S3DIS, _TABLES_8_11)
    sheets = [
        Sheet("Classification", _MEANS, means, _NOTE),
        Sheet("Single objects by class", labs["objects"].classes, objects),
        Sheet("Rooms by class", lab.classes, rooms),
    ]
    return Findings(sheets, panels)


def _confusion(lab: Lab, convolutions: str, regions: str) -> np.ndarray:
    own: dict[str, object] = {**_PLAIN, "convolutions": convolutions}
    if regions != "proposals":
        own["regions"] = "instances"
    if regions == "objects":
        own["schedule.batch_size"] = _OBJECTS_IN_A_STEP
    changes = {f"model.classifier.{name}": value for name, value in own.items()}
    if regions == "proposals":
        detector = lab.retrained(DEPTH_ALONE, "classifier", changes)
    else:
        detector = lab.trained(DEPTH_ALONE | changes, ["classifier"])
    return confusion(detector, lab.scenes())
