"""Every classical method, the pair networks and ours: rank-1 by view difference, and the time to search.

python bench/baselines.py [CASIA_A] [--only NAME...] [--budget SECONDS] [--again]

Without CASIA-A, only simulated people are tested. Finished rows are kept under runs/bench/baselines/,
and the table holds every method that has one.
"""

import argparse
import json
import shutil
import time
from functools import cache
from itertools import chain, product
from pathlib import Path

import cv2
import faiss
import numpy as np
import torch
from common import Row, write
from contest import Cast, Entrant, ours, train_for
from tables.baselines import CLASSICAL, NETWORKS
from threadpoolctl import threadpool_limits

import gaitembed
from gaitembed.baselines import METHODS
from gaitembed.console import note
from gaitembed.data.sources import open_source
from gaitembed.data.store import Store, prepare
from gaitembed.files import write_file
from gaitembed.models import Matcher
from gaitembed.models.registry import ready_names
from gaitembed.training.runs import RUNS
from gaitembed.walks.preprocessing import Preprocessing

KEPT = RUNS / "bench" / "baselines"
BUDGET = 25
TRAINING_PEOPLE, TEST_PEOPLE, FRAMES = 200, 50, 36
GALLERY, TIMED_PROBES = 1000, 3
PROTOCOLS = {"simulated": "oumvlp-4view", "real": "casia-a"}
# Each walk's view, sequence and the simulator's angle. CASIA-A's 00 is the side, and its even walks return.
WALKS = {
    "simulated": [(f"{view:03d}", f"{take:02d}", view) for take, view in product((0, 1), (0, 30, 60, 90))],
    "real": [
        (f"{view:02d}", str(take + 1), 90 - view + 180 * (take % 2))
        for take, view in product(range(4), (0, 45, 90))
    ],
}
# Everyone gets the frames that the bundled model needs.
SAME_FRAMES = ("preprocessing.alignment=robust", "preprocessing.height=64")


@cache
def simulated(data: str) -> Store:
    """The people to fit on, in the views of `data`. The simulated test people are in there too."""
    tested = TEST_PEOPLE if data == "simulated" else 0
    cast = Cast(TRAINING_PEOPLE, tested, WALKS[data], FRAMES, Preprocessing())
    return cast.store(f"baselines-{PROTOCOLS[data]}-{TRAINING_PEOPLE + tested}")


def fitted(name: str, data: str, budget: float) -> tuple[Matcher, Row]:
    """The model, and what its training took."""
    method, _, template = name.partition(":")
    if name == "bundled" or name in ready_names():
        return gaitembed.load(name), {}
    source, out = simulated(data).path, KEPT / data / name.replace(":", "-")
    shared = (*SAME_FRAMES, f"data.protocol={PROTOCOLS[data] if data == 'simulated' else 'all'}")
    if method in METHODS:
        shutil.rmtree(out, ignore_errors=True)
        options = [f"model.networks.{method}.template={template}"] if template else []
        start = time.process_time()
        gaitembed.train(f"baselines/{method}", source, out, [*shared, *options])
        cost: Row = {"seconds": time.process_time() - start}
    else:
        entrant = (
            ours("gei_net", "oumvlp").but(f"model.template={template}")
            if template
            else Entrant(f"pairs/{name}")
        )
        cost = train_for(entrant.but(*shared, "validation.share=0"), source, out, budget) | {"budget": budget}
    return gaitembed.load(str(out)), cost | {"train_people": TRAINING_PEOPLE}


def search_time(model: Matcher, store: Store) -> Row:
    """Milliseconds to describe an aligned probe, and to compare it with stored walks of another view."""
    probes, enrolled = (
        [store.clip(walk, True) for walk in store.table.walks if walk.view == view][:count]
        for view, count in (("090", TIMED_PROBES + 1), ("060", 20))
    )
    stored = model.describe(enrolled).features
    gallery = [stored[row % len(stored)].copy() for row in range(GALLERY)]
    matrix = np.array(gallery) if model.euclidean else None
    to_gallery = model.distances_to(gallery, "060")
    times = []
    for probe in probes:
        start = time.process_time()
        described = model.describe([probe]).features
        middle = time.process_time()
        if model.euclidean:
            faiss.knn(described, matrix, 1)
        else:
            to_gallery(described, "090").argmin()
        times.append((middle - start, time.process_time() - middle))
    describing, comparing = 1000 * np.median(times[1:], axis=0)  # the first only warms up
    return {"describe_ms": f"{describing:.2f}", "compare_ms": f"{comparing:.2f}"}


def measure(name: str, data: str, tested: Store, budget: float) -> Row:
    model, cost = fitted(name, data, budget)
    result = gaitembed.evaluate(model, tested.table, PROTOCOLS[data]).to_dict()
    return {
        "method": name,
        "data": data,
        "test_people": result["people"],
        **{key: cost.get(key) for key in ("train_people", "budget", "steps", "seconds")},
        **{
            str(angle): result["rank1"]["by_view_difference"].get(str(angle)) for angle in (0, 30, 45, 60, 90)
        },
        "cross_view": result["rank1"]["cross_view"],
        "eer_cross_view": result["eer"]["cross_view"],
        **(search_time(model, tested) if data == "simulated" else {"describe_ms": None, "compare_ms": None}),
    }


def kept(name: str, data: str) -> Path:
    return KEPT / data / f"{name.replace(':', '-')}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    names, groups = [*CLASSICAL, *NETWORKS], {"classical": CLASSICAL, "networks": NETWORKS}
    choices = [*groups, *names]
    parser.add_argument("casia_a", type=Path, nargs="?", help="The folder of CASIA-A's silhouettes.")
    parser.add_argument("--only", nargs="+", choices=choices, metavar="NAME", help=", ".join(choices))
    parser.add_argument("--budget", type=float, default=BUDGET, help="Seconds of training for each network.")
    parser.add_argument("--again", action="store_true", help="Measure even what has a kept row.")
    options = parser.parse_args()

    stores = {"simulated": simulated("simulated")}
    if options.casia_a:
        out = RUNS / "stores" / "baselines-casia-a"
        stores["real"] = prepare(open_source(options.casia_a), out, Preprocessing())
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    threadpool_limits(1)
    chosen = chain.from_iterable(groups.get(each, [each]) for each in options.only or names)
    for name, data in product(chosen, stores):
        file = kept(name, data)
        is_current = file.is_file() and json.loads(file.read_text())["budget"] in (None, options.budget)
        if options.again or not is_current:
            start = time.process_time()
            write_file(file, json.dumps(measure(name, data, stores[data], options.budget)).encode())
            note(f"{name} on {data} people took {time.process_time() - start:.1f} CPU seconds.")
    files = (kept(name, data) for name, data in product(names, PROTOCOLS))
    write("baselines", [json.loads(file.read_text()) for file in files if file.is_file()])


if __name__ == "__main__":
    main()
