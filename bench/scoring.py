"""Times OU-MVLP's 14-view protocol on made-up vectors, and its bare matrix products, for bench/speed.py."""

from itertools import product
from pathlib import Path

import numpy as np
from costs import Cost, cost_of

from gaitembed.evaluation import protocol_for, score
from gaitembed.walks.table import Table, Walk

PROTOCOL = protocol_for(Table("oumvlp", Path(), ()))
PEOPLE, WALKS = 5154, 133_780  # of OU-MVLP's test set, which lacks some of each person's 28 walks
DIMENSIONS = 256  # one network's; with longer vectors the products would hide more of the rest
NOISE = 1.5  # more gives a weaker model


def made_up() -> tuple[list[Walk], np.ndarray]:
    random = np.random.default_rng(0)
    places = list(product(map(str, range(PEOPLE)), PROTOCOL.views, ("00", "01")))
    walks = [Walk("", *places[row]) for row in np.sort(random.choice(len(places), WALKS, replace=False))]
    centres = random.standard_normal((PEOPLE, DIMENSIONS), np.float32)
    vectors = NOISE * random.standard_normal((WALKS, DIMENSIONS), np.float32)
    vectors += centres[[int(walk.subject) for walk in walks]]
    return walks, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def whole_protocol() -> Cost:
    walks, vectors = made_up()
    return cost_of(lambda: score(walks, vectors, PROTOCOL), runs=1)


def bare_products() -> Cost:
    walks, vectors = made_up()
    views = np.array([walk.view for walk in walks])
    galleries, probes = (
        [vectors[role & (views == view)] for view in PROTOCOL.views] for role in PROTOCOL.roles(walks)
    )
    room = np.empty(PEOPLE**2, np.float32)  # reused, so that the floor holds no allocation

    def multiply() -> None:
        for probe, gallery in product(probes, galleries):
            out = room[: len(probe) * len(gallery)].reshape(len(probe), -1)
            np.matmul(probe, gallery.T, out=out)

    return cost_of(multiply, runs=1)
