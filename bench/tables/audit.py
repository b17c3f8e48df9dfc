"""How much a gallery's answers give away."""

from tables import Table, read


def templates_rebuilt() -> Table:
    shown = {"exact": "Exact distances", "100": "100 levels", "10": "10 levels", "names": "Names alone"}
    return ["Walks submitted", *shown.values()], [
        [f"{row['searches']} {row['probes']}", *(f"{float(row[key]):.0f}%" for key in shown)]
        for row in read("audit")
    ]
