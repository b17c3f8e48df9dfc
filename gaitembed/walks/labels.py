"""Comparing labels, which data sets spell in many ways."""

import re
from functools import cache

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


@cache
def canonical(label: str) -> str:
    """One spelling for a number, so that view 090 is view 90. Other text stays as it is."""
    return f"{float(label):.15g}" if _NUMBER.fullmatch(label) else label


def view_difference(first: str, second: str) -> float | None:
    """The smaller angle between two views, 0 to 180. None for two views that are not both angles."""
    if first == second:
        return 0.0
    if not (_NUMBER.fullmatch(first) and _NUMBER.fullmatch(second)):
        return None
    turn = abs(float(first) - float(second)) % 360
    return round(min(turn, 360 - turn), 6)
