"""Fine-tuning on real people."""

from statistics import fmean

from tables import Table, read

_NAMES = {
    "casia-a": "CASIA-A, across views",
    "casia-c": "CASIA-C, across pace and bag",
    "kth": "KTH, across scenes and clothes",
}


def finetune_gain() -> Table:
    header = ["Data", "Real people", "Rank-1 before", "After", "Equal error rate before", "After"]
    figures, rows = ("rank1_before", "rank1_after", "eer_before", "eer_after"), []
    for key, name in _NAMES.items():
        if own := [row for row in read("finetune") if row["data"] == key]:
            means = (f"{fmean(float(row[figure]) for row in own):.1f}" for figure in figures)
            rows.append([name, sum(int(row["scored"]) for row in own), *means])
    return header, rows
