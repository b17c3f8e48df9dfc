"""What `gaitembed audit` finds in galleries of real people, and what helps.

python bench/audit.py CASIA_A CASIA_C KTH

Each data set gives one gallery, of its first scene. For the last row half of its people are enrolled,
and the probes are all the walks of the other half.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import Row, write
from unknown import real_tables

import gaitembed
from gaitembed.gallery import Audit
from gaitembed.gallery.audit import simulated_probes

SCENES = {"CASIA-A": "00", "CASIA-C": "fn", "KTH": "d1"}
FEWER = (64, 32)


def row(probes: str, audits: list[Audit]) -> Row:
    people = [each.people for each in audits]
    rates = [each.accepted | {"names": each.accepted_from_names} for each in audits]
    means = {shown: float(np.average([each[shown] for each in rates], weights=people)) for shown in rates[0]}
    return {
        "probes": probes,
        "searches": round(np.mean([each.probes for each in audits])),
        "people": sum(people),
    } | means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs=3, type=Path)
    model, audits = gaitembed.load(), defaultdict(list)
    simulated = simulated_probes(model, gei_only=False)["embeddings"]
    with tempfile.TemporaryDirectory() as folder:
        for data, table in real_tables(parser.parse_args().sources, Path(folder), model).items():
            enrolled = table.select(lambda walk, scene=SCENES[data]: walk.extra["scene"] == scene)
            with gaitembed.Gallery(Path(folder, f"{data}.gallery"), model) as gallery:
                gallery.add(enrolled)
                for count in (len(simulated), *FEWER):
                    audits["simulated", count].append(gallery.audit(simulated[:count]))
            for half in table.subjects[::2], table.subjects[1::2]:
                with gaitembed.Gallery(Path(folder, f"{data}-{half[0]}.gallery"), model) as gallery:
                    gallery.add(enrolled.select(lambda walk, half=half: walk.subject in half))
                    others = table.select(lambda walk, half=half: walk.subject not in half)
                    audits["real", 0].append(gallery.audit(others))
    ordered = sorted(audits.items(), key=lambda item: -item[0][1])
    write("audit", [row(probes, each) for (probes, _), each in ordered])


if __name__ == "__main__":
    main()
