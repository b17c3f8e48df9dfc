"""The methods that read more of a video than its masks."""

from tables import Table, read

_GAITNET = {
    "apart": "GaitNet, trained apart",
    "together": "GaitNet, trained together",
    "masks": "Its recognition net, given masks",
    "gei": "GEI, given masks",
}
_ANGLES = {"gei": "GEI", "leg_angles": "Leg angles", "rectified": "Leg angles, rectified"}


def gaitnet() -> Table:
    rows = read("gaitnet")
    simulated, real = rows[0]["simulated_people"], rows[0]["real_people"]
    header = [
        "Method",
        f"{simulated} simulated people",
        "Their masks' IoU",
        f"KTH's {real}: scenes",
        "Clothes",
    ]
    return header, [
        [_GAITNET[row["model"]], row["simulated"], row["overlap"], row["scenes"], row["clothes"]]
        for row in rows
    ]


def rectification() -> Table:
    rows = read("rectification")
    header = ["Method", f"KTH's {rows[0]['people']} people: diagonal against side", "Side against side"]
    return header, [[_ANGLES[row["model"]], row["diagonal"], row["side"]] for row in rows]
