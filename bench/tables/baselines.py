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


def baselines() -> Table:
    rows = {(row["method"], row["data"]): row for row in read("baselines")}
    labels = {name: label for name, label in (CLASSICAL | NETWORKS).items() if name != "bundled"}
    return [
        "Method",
        "Simulated, same view",
        "Simulated, cross-view",
        "Real, same view",
        "Real, cross-view",
        "Milliseconds",
    ], [
        [
            label,
            rows[name, "simulated"]["0"],
            rows[name, "simulated"]["cross_view"],
            rows[name, "real"]["0"],
            rows[name, "real"]["cross_view"],
            rows[name, "simulated"]["compare_ms"],
        ]
        for name, label in labels.items()
        if (name, "real") in rows
    ]
