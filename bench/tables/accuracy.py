"""Accuracy beside the peers, the time to match GaitBase, and what attention and each loss add."""

from statistics import fmean

from tables import Table, read

CONTENDERS = {
    "gei": "Plain GEI",
    "geinet": "GEINet",
    "takemura_2in": "Takemura 2in",
    "takemura_3in": "Takemura 3in",
    "gaitbase_quarter": "GaitBase, quarter width",
    "gaitbase": "GaitBase",
    "deepgaitv2": "DeepGaitV2-P3D",
    "gei_net": "Our GEI net",
    "3d_net": "Our 3D net",
    "fusion": "Our fusion",
}


def differences(row: dict[str, str]) -> list[str]:
    return [column for column in row if column.isdigit()]


def _by_difference(setting: str, metric: str, heading: str) -> Table:
    """Every thirtieth degree of OU-MVLP's views, and each of OULP's. The plots show them all."""
    rows = [row for row in read(f"views_{setting}") if row["metric"] == metric]
    angles = differences(rows[0])[:: 2 if setting == "oumvlp" else 1]
    return [heading, "Cross-view", *(f"{angle}°" for angle in angles)], [
        [CONTENDERS[row["contender"]], row["cross_view"], *map(row.get, angles)] for row in rows
    ]


def oumvlp_rank1() -> Table:
    return _by_difference("oumvlp", "rank1", "Rank-1")


def oumvlp_eer() -> Table:
    return _by_difference("oumvlp", "eer", "Equal error rate")


def oulp_rank1() -> Table:
    return _by_difference("oulp", "rank1", "Rank-1")


def oulp_eer() -> Table:
    return _by_difference("oulp", "eer", "Equal error rate")


def time_to_match() -> Table:
    reached = [row for row in read("race_oumvlp") if row["reached"] == "yes"]
    return ["", CONTENDERS[reached[0]["peer"]], *(CONTENDERS[row["contender"]] for row in reached)], [
        ["Seconds", reached[0]["peer_seconds"], *(row["seconds"] for row in reached)]
    ]


def losses() -> Table:
    variants = {"whole": "Both losses", "contrastive alone": "Contrastive", "triplet alone": "Triplet"}
    scores = {
        (row["contender"], row["variant"]): f"{row['cross_view']} ± {row['cross_view_spread']}"
        for row in read("ablation_oumvlp")
    }
    return ["Network", *variants.values()], [
        [CONTENDERS[name], *(scores[name, variant] for variant in variants)] for name in ("gei_net", "3d_net")
    ]


def attention() -> Table:
    parts = {"views": "Views", "pace_and_bag": "Pace and bag", "scenes": "Scenes", "clothes": "Clothes"}
    rows = []
    for setting, label in ("true", "With"), ("false", "Without"):
        seeds = [row for row in read("attention") if row["attention"] == setting]
        means = (f"{fmean(float(seed[part]) for seed in seeds):.1f}" for part in (*parts, "score"))
        rows.append([label, *means, ", ".join(seed["score"] for seed in seeds)])
    return ["Attention", *parts.values(), "Real-people score", "Each seed's score"], rows
