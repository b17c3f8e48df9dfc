"""Accuracy beside the peers, the time to match GaitBase, and the ablation. All on simulated people."""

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
SETTINGS = {"oumvlp": "OU-MVLP", "oulp": "OULP"}


def differences(row: dict[str, str]) -> list[str]:
    return [column for column in row if column.isdigit()]


def _by_difference(results: str, metric: str) -> Table:
    rows = [row for row in read(results) if row["metric"] == metric]
    columns = ["cross_view", *differences(rows[0])]
    header = [f"{rows[0]['test_people']} {rows[0]['data']} people", "Cross-view", *columns[1:]]
    return header, [[CONTENDERS[row["contender"]], *map(row.get, columns)] for row in rows]


def oumvlp_rank1() -> Table:
    return _by_difference("views_oumvlp", "rank1")


def oumvlp_eer() -> Table:
    return _by_difference("views_oumvlp", "eer")


def oulp_rank1() -> Table:
    return _by_difference("views_oulp", "rank1")


def oulp_eer() -> Table:
    return _by_difference("views_oulp", "eer")


def gpu_rank1() -> Table:
    return _by_difference("views_oumvlp_gpu", "rank1")


def training_received() -> Table:
    header = ["Views", "Contender", "People trained on", "Budget, s", "Seconds used", "Steps", "Walks seen"]
    return [*header, "Validation rank-1"], [
        [
            *(views, CONTENDERS[row["contender"]], row["train_people"], row["budget"], row["seconds"]),
            *(f"{int(row['steps']):,}", f"{int(row['clips']):,}", row["validation_rank1"]),
        ]
        for setting, views in SETTINGS.items()
        for row in read(f"views_{setting}")
        if row["metric"] == "rank1" and int(row["steps"])
    ]


def time_to_match() -> Table:
    header = ["Views", "Network", "Seconds", "Rank-1", "Quarter GaitBase: seconds", "Rank-1", "Times shorter"]
    return header, [
        [
            *(views, CONTENDERS[name], row["seconds"], row["rank1"], row["peer_seconds"], row["peer_rank1"]),
            f"{float(row['peer_seconds']) / float(row['seconds']):.1f}"
            if row["reached"] == "yes"
            else "not reached",
        ]
        for setting, views in SETTINGS.items()
        for name, row in {row["contender"]: row for row in read(f"race_{setting}")}.items()  # the last try
    ]


def _ablation(results: str) -> Table:
    rows = read(results)
    figures = {
        "validation_rank1": f"{rows[0]['validation_people']} validation people: cross-view rank-1",
        "cross_view": f"{rows[0]['test_people']} test people: cross-view rank-1",
        "same_view": "Same view",
        "eer_cross_view": "Cross-view EER",
    }
    return ["Network", "Variant", "Steps", "Seconds", *figures.values()], [
        [
            *(CONTENDERS[row["contender"]], row["variant"], row["steps"], row["seconds"]),
            *(f"{row[figure]} ± {row[f'{figure}_spread']}" for figure in figures),
        ]
        for row in rows
    ]


def oumvlp_ablation() -> Table:
    return _ablation("ablation_oumvlp")


def oulp_ablation() -> Table:
    return _ablation("ablation_oulp")
