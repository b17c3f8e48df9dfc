"""Rank-1 and EER by view difference, after the same training time on the same people.

python bench/views.py [--setting S | --data PATH] [--budget SECONDS] [--only NAME...] [--again]

Finished runs are kept under runs/bench/, and the tables hold every contender that has one.
"""

import argparse
import shutil
from itertools import product

from common import Row, write
from contest import BACKBONES, ON_GPU, Contest, Entrant, Result, add_options, contests, ours, train_for
from tables import RESULTS, read
from tables.accuracy import CONTENDERS, differences

import gaitembed

BUDGETS = {"oumvlp": 180, "oulp": 90}
GAITBASE = "gaitbase" if ON_GPU else "gaitbase_quarter"
OURS = tuple(BACKBONES)
# Cross-view rank-1 on the real data, a probe with no mate counting as a miss.
PUBLISHED = {"oumvlp": {"geinet": 35.8, "gaitbase": 90.8}}
# The published batches would get a handful of steps. In such small ones, these optimisers beat SGD
# on the validation people.
ON_A_CPU = {
    "geinet": (
        *("batch.people=32", "batch.walks=2"),
        *("train.optimizer=adamw", "train.learning_rate=5e-4", "train.warmup=0.05"),
    ),
    "takemura_2in": ("batch.walks=4",),
    "takemura_3in": ("batch.walks=4",),
    "gaitbase": (
        *("model.networks.gaitbase.width=16", "model.window=8", "batch.people=8", "batch.walks=2"),
        *("train.optimizer=muon", "train.learning_rate=3e-3", "train.warmup=0.05"),
    ),
}


def peers(contest: Contest) -> dict[str, Entrant]:
    small = ("preprocessing.height=64",) if contest.table.simulated or not ON_GPU else ()
    if ON_GPU:
        return {name: Entrant(f"peers/{name}", small) for name in (*ON_A_CPU, "deepgaitv2")}
    return {
        GAITBASE if name == "gaitbase" else name: Entrant(f"peers/{name}", (*small, *overrides))
        for name, overrides in ON_A_CPU.items()
    }


def result_of(contest: Contest, name: str, budget: float) -> Result:
    if kept := contest.kept(name, budget):
        return kept
    out, data = contest.folder(name, budget), contest.table.root
    if name == "gei":
        cost = {"steps": 0, "clips": 0, "seconds": 0.0}
    elif name == "fusion":
        parts = [result_of(contest, part, budget / 2) for part in OURS]
        starts = [str(contest.folder(part, budget / 2)) for part in OURS]
        fusion = contest.enter(Entrant(f"{contest.setting}_fusion", (f"model.start_from={starts}",)))
        shutil.rmtree(out, ignore_errors=True)
        gaitembed.train(fusion.recipe, data, out, fusion.overrides)
        cost = {key: sum(part[key] for part in parts) for key in ("steps", "clips", "seconds")}
    else:
        entrant = ours(name, contest.setting) if name in OURS else peers(contest)[name]
        cost = train_for(contest.enter(entrant), data, out, budget)
    return contest.judge(name, budget, cost)


def forget(contest: Contest, name: str, budget: float) -> None:
    """One of our networks takes its shorter runs with it, and the fusion that was made from one."""
    runs = [(name, budget)]
    if name in OURS:
        runs += [("fusion", budget), *((name, seconds) for seconds in shorter(budget))]
    for run in runs:
        shutil.rmtree(contest.folder(*run), ignore_errors=True)


def shorter(budget: float) -> list[float]:
    return [budget / times for times in (32, 16, 8, 4, 3, 2)]


def view_rows(contest: Contest, budget: float) -> list[Row]:
    rows = []
    for metric, name in product(("rank1", "eer"), CONTENDERS):
        if result := contest.kept(name, budget):
            row = contest.labels(budget, result) | {"contender": name}
            row |= {key: result[key] for key in ("steps", "clips", "seconds", "validation_rank1")}
            row |= {"metric": metric, **result[metric]["by_view_difference"]}
            row["cross_view"] = result[metric]["cross_view"]
            if not contest.table.simulated:
                row["published"] = (
                    PUBLISHED.get(contest.protocol, {}).get(name) if metric == "rank1" else None
                )
            rows.append(row)
    return rows


def race(contest: Contest, budget: float, chosen: list[str]) -> list[Row]:
    """Trains each of our networks afresh for ever longer, until it ends as well as GaitBase did."""
    goal, rows = contest.kept(GAITBASE, budget), []
    for name in OURS if goal else ():
        for seconds in [*shorter(budget), budget]:
            result = result_of(contest, name, seconds) if name in chosen else contest.kept(name, seconds)
            if not result:
                break
            rank1, wanted = result["rank1"]["cross_view"], goal["rank1"]["cross_view"]
            rows.append(
                contest.labels(seconds, result)
                | {"contender": name, "steps": result["steps"], "seconds": result["seconds"], "rank1": rank1}
                | {"peer": GAITBASE, "peer_seconds": goal["seconds"], "peer_rank1": wanted}
                | {"reached": "yes" if rank1 >= wanted else "no"}
            )
            if rank1 >= wanted:
                break
    return rows


def plot(name: str) -> None:
    from matplotlib.figure import Figure

    rows, figure = read(name), Figure((9, 3.6), layout="constrained")
    angles = differences(rows[0])
    for axes, (metric, label) in zip(
        figure.subplots(1, 2), {"rank1": "Rank-1", "eer": "EER"}.items(), strict=True
    ):
        for row in (row for row in rows if row["metric"] == metric):
            contender = row["contender"]
            axes.plot(
                [float(angle) for angle in angles],
                [float(row[angle] or "nan") for angle in angles],
                ".-" if contender in (*OURS, "fusion") else ".--",
                color=f"C{list(CONTENDERS).index(contender)}",
                label=CONTENDERS[contender] if metric == "rank1" else None,
            )
        axes.set(xlabel="View difference, degrees", ylabel=f"{label}, percent", ylim=(0, None))
        axes.set_xticks([float(angle) for angle in angles][:: 1 + len(angles) // 8])
    figure.suptitle("{test_people} {data} people, {budget} s of training on {hardware}".format(**rows[0]))
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(RESULTS / f"{name}.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_options(parser)
    absent = ("gaitbase_quarter",) if ON_GPU else ("gaitbase", "deepgaitv2")
    names = [name for name in CONTENDERS if name not in absent]
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    options = parser.parse_args()
    for contest in contests(options):
        budget = options.budget or BUDGETS[contest.setting]
        for name in options.only if options.again else ():
            forget(contest, name, budget)
        for name in options.only:
            result_of(contest, name, budget)
        write(f"views_{contest.name}", view_rows(contest, budget))
        plot(f"views_{contest.name}")
        if rows := race(contest, budget, options.only):
            write(f"race_{contest.name}", rows)


if __name__ == "__main__":
    main()
