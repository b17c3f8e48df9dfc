"""How well the bundled model does: the README's table, the model card's and the verdicts'."""

from tables import Table, read

NAMES = {"gei": "plain GEI", "bundled": "**bundled**", "before": "bundled", "after": "fine-tuned"}
FIGURES = {
    "same_view": "Rank-1, same view",
    "cross_view": "Across views",
    "apart_45": "45 apart",
    "apart_90": "90 apart",
    "eer_same_view": "EER, same view",
    "eer_cross_view": "EER, across",
}


def headline() -> Table:
    real = {row["model"]: row for row in read("bundled_accuracy") if row["data"] == "real"}
    scenes = [row for row in read("video_kth") if row["rank1_bundled"]]
    models = ("gei", "bundled")
    filmed = [
        sum(float(row[f"rank1_{model}"]) * int(row["walks"]) for row in scenes)
        / sum(int(row["walks"]) for row in scenes)
        for model in models
    ]
    same, across = ([float(real[model][key]) for model in models] for key in ("same_view", "cross_view"))
    people = max(int(row["people"]) for row in scenes)
    rows = {
        f"CASIA-A silhouettes, {real['bundled']['people']} people, same view": same,
        "The same, across views": across,
        f"KTH videos, {people} people, in another scene or other clothes": filmed,
    }
    return ["", "Plain GEI", "Bundled model"], [[name, *map(round, ranks)] for name, ranks in rows.items()]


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


def bundled_finetune() -> Table:
    return ["Rotation", "Model", *FIGURES.values()], [
        [row["rotation"], NAMES[row["model"]], *map(row.get, FIGURES)] for row in read("bundled_finetune")
    ]


def verdicts() -> Table:
    galleries: dict[str, list[str]] = {}
    for row in sorted(read("unknown"), key=lambda row: row["data"] != "real"):
        figures = galleries.setdefault(row["gallery"].capitalize(), [])
        figures += row["strangers_named"], row["members_recognised"]
    recognised = "Members recognised"
    header = ["Gallery", "Real: strangers named", recognised, "Simulated: strangers named", recognised]
    return header, [[gallery, *figures] for gallery, figures in galleries.items()]
