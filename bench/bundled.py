"""The model card's figures.

python bench/bundled.py accuracy CASIA_A [--model M]     # real and simulated people, by view difference
python bench/bundled.py steadiness CASIA_A               # mirrored, at half the rate, cut to one cycle
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from common import Row, write

import gaitembed
from gaitembed.data.decoding import files_of
from gaitembed.data.reader import read_clips
from gaitembed.data.sources import open_source
from gaitembed.evaluation import Evaluation, protocol_for, score
from gaitembed.simulation.datasets import synthesize
from gaitembed.walks.masks import read_mask
from gaitembed.walks.table import Table

CYCLE = 27  # frames at 25 a second
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mirrored": lambda masks: masks[:, :, ::-1],
    "half the frame rate": lambda masks: masks[::2],
    "one gait cycle": lambda masks: masks[(len(masks) - CYCLE) // 2 :][:CYCLE],
}


def figures(evaluation: Evaluation) -> Row:
    summary = evaluation.to_dict()
    rank1, eer = summary["rank1"], summary["eer"]
    return {
        "people": summary["people"],
        "same_view": rank1["same_view"],
        "cross_view": rank1["cross_view"],
        "apart_45": rank1["by_view_difference"]["45"],
        "apart_90": rank1["by_view_difference"]["90"],
        "eer_same_view": eer["same_view"],
        "eer_cross_view": eer["cross_view"],
    }


def accuracy(real: Table, name: str) -> list[Row]:
    model, rows = gaitembed.load(name), []
    with tempfile.TemporaryDirectory() as scratch:
        synthesize(Path(scratch), 100, "casia-a")
        tables = {"real": real, "simulated": open_source(scratch)}
        read = {kind: list(read_clips(table, model.preprocessing)) for kind, table in tables.items()}
    for kind, clips in read.items():
        branches = model.embed_branches(clips)
        vectors = {"gei": gaitembed.load("gei").embed(clips)}
        for branch, part in zip(model.config.branches, branches, strict=True):
            vectors[f"{branch.backbone} alone"] = part.numpy()
        vectors[name] = model.fuse(branches).numpy()
        for contender, embedded in vectors.items():
            evaluation = score([clip.walk for clip in clips], embedded, protocol_for(tables[kind]))
            rows.append({"data": kind, "model": contender} | figures(evaluation))
    return rows


def steadiness(table: Table, name: str) -> list[Row]:
    """How often a change to the probe's raw masks changes the nearest person."""
    model = gaitembed.load(name)
    in_gallery, is_probe = protocol_for(table).roles(table.walks)
    subjects, views = np.array([(walk.subject, walk.view) for walk in table.walks]).T
    vectors = model.embed_table(table).vectors
    probes = [np.stack([*map(read_mask, files_of(table.walks[row]))]) for row in np.flatnonzero(is_probe)]

    def nearest(queries: np.ndarray, among: np.ndarray) -> np.ndarray:
        return subjects[in_gallery][np.where(among, queries @ vectors[in_gallery].T, -1).argmax(1)]

    own_view = views[is_probe, None] == views[in_gallery]
    galleries = {"all views": np.ones_like(own_view), "own view": own_view, "other views": ~own_view}
    changed = {change: model.embed([alter(masks) for masks in probes]) for change, alter in CHANGES.items()}
    rows = []
    for change, gallery in product(CHANGES, galleries):
        before, after = (nearest(each, galleries[gallery]) for each in (vectors[is_probe], changed[change]))
        rows.append(
            {
                "change": change,
                "gallery": gallery,
                "probes": len(probes),
                "top_match_changed": int((before != after).sum()),
                "right_before": int((before == subjects[is_probe]).sum()),
                "right_after": int((after == subjects[is_probe]).sum()),
            }
        )
    return rows


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, steadiness)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("casia_a", type=Path)
    parser.add_argument("--model", default="bundled")
    options = parser.parse_args()
    rows = parts[options.part](open_source(options.casia_a), options.model)
    write(f"bundled_{options.part}", rows)


if __name__ == "__main__":
    main()
