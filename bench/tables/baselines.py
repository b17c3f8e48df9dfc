"""The classical methods and the pair networks beside ours."""

from tables import Table, read

_TEMPLATES = {"gei": "GEI", "geni": "GEnI", "gfi": "GFI", "cgi": "CGI"}
CLASSICAL = {
    **_TEMPLATES,
    **{
        f"{projection}:{template}": f"{label} + {projection.upper()}"
        for projection in ("pca", "lda", "lpp")
        for template, label in _TEMPLATES.items()
    },
    "tsvd": "TSVD",
    "svr": "SVR",
    "cmcc": "CMCC",
    "vidp": "ViDP",
    "humanid": "HumanID matching",
    "dynamics_normalised": "Dynamics-normalised",
    "unwrapping": "Contour unwrapping",
    "contour_hmm": "Contour HMM",
    "procrustes": "Procrustes mean shape",
    "velocity_moments": "Velocity moments",
    "symmetry": "Symmetry",
    "thigh": "Pendular thigh",
    "static_dynamic": "Static + dynamic",
}
NETWORKS = {
    "lb": "Pair network LB",
    "mt": "Pair network MT",
    "gt": "Pair network GT",
    "cmt": "Pair network CMT",
    "two_stream": "Pair network, two-stream",
    "3d": "Pair network, 3D",
    **{f"gei_net:{template}": f"Our 2D net on {label}" for template, label in _TEMPLATES.items()},
    "bundled": "Bundled model",
}
_ANGLES = {"simulated": ("0", "30", "60", "90"), "real": ("0", "45", "90")}


def baselines() -> Table:
    rows = {(row["method"], row["data"]): row for row in read("baselines")}
    people = {data: row["test_people"] for (_, data), row in rows.items()}
    angles = {data: _ANGLES[data] for data in people}
    header = ["Method"]
    for data, (same, *others) in angles.items():
        header += [f"{people[data]} {data} people: {same}°", *(f"{angle}°" for angle in others)]
    return [*header, "Describe, ms", "Compare with 1,000, ms"], [
        [
            label,
            *(rows[name, data][angle] for data in angles for angle in angles[data]),
            *(rows[name, "simulated"][time] for time in ("describe_ms", "compare_ms")),
        ]
        for name, label in (CLASSICAL | NETWORKS).items()
        if all((name, data) in rows for data in angles)
    ]


def baselines_training() -> Table:
    return ["Network", "Simulated people trained on", "Budget, s", "Seconds used", "Steps"], [
        [
            NETWORKS[row["method"]],
            row["train_people"],
            row["budget"],
            row["seconds"],
            f"{int(row['steps']):,}",
        ]
        for row in read("baselines")
        if row["steps"] and row["data"] == "simulated"
    ]
