"""How well the bundled model does: the README's table and the model card's."""

from tables import Table, read

NAMES = {"gei": "Plain GEI", "bundled": "**Bundled**", "gaitset": "GaitSet"}
PARTS = {
    "views": "From another side (CASIA-A, 10 people)",
    "pace_and_bag": "At another pace, or with a bag (CASIA-C, 25 people)",
    "scenes": "In another scene (KTH videos, 13 people)",
    "clothes": "In other clothes (KTH videos)",
    "score": "**Their mean, the real-people score**",
}
FIGURES = {
    "same_view": "Same view",
    "apart_45": "45° apart",
    "apart_90": "90° apart",
    "eer_cross_view": "Cross-view EER",
}


def headline() -> Table:
    models = read("real_neural")
    return ["Ranked first, in percent", *(NAMES[row["model"]] for row in models)], [
        [part, *(f"{float(row[key]):.1f}" for row in models)] for key, part in PARTS.items()
    ]


def bundled_accuracy() -> Table:
    return ["People", "Model", *FIGURES.values()], [
        [f"{row['people']} {row['data']}", NAMES.get(row["model"], row["model"]), *map(row.get, FIGURES)]
        for row in read("bundled_accuracy")
        if row["model"] == "bundled" or (row["data"] == "real" and row["model"] != "gei")
    ]


def bundled_steadiness() -> Table:
    changes: dict[str, dict[str, str]] = {}
    for row in read("bundled_steadiness"):
        changed = f"{row['top_match_changed']} of {row['probes']}"
        changes.setdefault(row["change"].capitalize(), {})[row["gallery"]] = changed
    first, *others = next(iter(changes.values()))
    header = ["Change", f"Gallery: {first}", *map(str.capitalize, others)]
    return header, [[change, *galleries.values()] for change, galleries in changes.items()]
