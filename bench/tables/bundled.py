"""How well the bundled model does: the README's table, the model card's and the simulator's."""

from tables import Table, read

NAMES = {"gei": "plain GEI", "bundled": "**bundled**", "gaitset": "GaitSet"}
PARTS = {
    "views": "From another side (CASIA-A, 10 people)",
    "pace_and_bag": "At another pace, or with a bag (CASIA-C, 25 people)",
    "scenes": "In another scene (KTH videos, 13 people)",
    "clothes": "In other clothes (KTH videos)",
    "score": "**Their mean, the real-people score**",
}
MEASURES = {
    "trochanterionheight": "Height of the hip",
    "lateralfemoralepicondyleheight": "Height of the knee",
    "chestdepth": "Depth of the chest",
    "waistbreadth": "Breadth of the waist",
    "waistdepth": "Depth of the waist",
    "hipbreadth": "Breadth of the hips",
    "buttockdepth": "Depth of the hips",
    "headbreadth": "Breadth of the head",
    "headlength": "Length of the head",
    "footlength": "Length of the foot",
    "correlation of waistbreadth and waistdepth": "Correlation of the waist's breadth and depth",
    "correlation of hipbreadth and buttockdepth": "Correlation of the hips' breadth and depth",
}
FIGURES = {
    "same_view": "Rank-1, same view",
    "cross_view": "Across views",
    "apart_45": "45 apart",
    "apart_90": "90 apart",
    "eer_same_view": "EER, same view",
    "eer_cross_view": "EER, across",
}


def headline() -> Table:
    models = read("real_neural")
    return ["Rank-1 in percent", *(NAMES[row["model"]] for row in models)], [
        [part, *(f"{float(row[key]):.0f}" for row in models)] for key, part in PARTS.items()
    ]


def real_people() -> Table:
    return ["Model", "KTH's segmenter", "Views", "Pace and bag", "Scenes", "Clothes", "The score"], [
        [NAMES[row["model"]], segmenter, *map(row.get, PARTS)]
        for segmenter in ("neural", "background")
        for row in read(f"real_{segmenter}")
    ]


def bundled_accuracy() -> Table:
    return ["People", "Model", *FIGURES.values()], [
        [f"{row['people']} {row['data']}", NAMES.get(row["model"], row["model"]), *map(row.get, FIGURES)]
        for row in read("bundled_accuracy")
    ]


def bundled_steadiness() -> Table:
    changes: dict[str, dict[str, str]] = {}
    for row in read("bundled_steadiness"):
        changed = f"{row['top_match_changed']} of {row['probes']}"
        changes.setdefault(row["change"].capitalize(), {})[row["gallery"]] = changed
    first, *others = next(iter(changes.values()))
    header = ["Change", f"Gallery: {first}", *map(str.capitalize, others)]
    return header, [[change, *galleries.values()] for change, galleries in changes.items()]


def proportions() -> Table:
    return ["In percent of height, mean and deviation", "Real", "Simulated"], [
        [MEASURES[row["measure"]], row["real"], row["simulated"]] for row in read("proportions")
    ]
