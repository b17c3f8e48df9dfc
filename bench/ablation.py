"""What attention and each loss add to our two networks, over three seeds.

python bench/ablation.py [--setting S | --data PATH] [--budget SECONDS] [--only NETWORK...] [--again]

A network's variants all take the steps that the whole of it manages in the budget.
Finished runs are kept under runs/bench/.
"""

import argparse
import shutil
from itertools import product
from statistics import fmean, stdev

from common import Row, write
from contest import BACKBONES, Contest, Result, add_options, contests, ours, steps_in, train_steps

BUDGETS = {"oumvlp": 24, "oulp": 12}
SEEDS = range(3)
VARIANTS = {
    "whole": (),
    "no attention": ("model.networks.{}.attention=false",),
    "contrastive alone": ("losses.TripletMarginLoss=false",),
    "triplet alone": ("losses.ContrastiveLoss=false",),
}


def run_name(network: str, variant: str, seed: int) -> str:
    return f"ablation/{network}/{variant.replace(' ', '_')}-{seed}"


def train_variants(contest: Contest, network: str, budget: float) -> None:
    whole, data = contest.enter(ours(network, contest.setting)), contest.table.root
    first = contest.kept(run_name(network, "whole", SEEDS[0]), budget)
    steps = first["steps"] if first else steps_in(whole, data, budget)
    for seed, (variant, changes) in product(SEEDS, VARIANTS.items()):
        name = run_name(network, variant, seed)
        if not contest.kept(name, budget):
            entrant = whole.but(
                f"train.seed={seed}", *(change.format(BACKBONES[network]) for change in changes)
            )
            contest.judge(name, budget, train_steps(entrant, data, contest.folder(name, budget), steps))


def summary(results: list[Result]) -> Row:
    figures = {
        "validation_rank1": [each["validation_rank1"] for each in results],
        "same_view": [each["rank1"]["same_view"] for each in results],
        "cross_view": [each["rank1"]["cross_view"] for each in results],
        "eer_cross_view": [each["eer"]["cross_view"] for each in results],
    }
    seconds = fmean(each["seconds"] for each in results)
    row = {"seeds": len(results), "steps": results[0]["steps"], "seconds": seconds}
    for name, values in figures.items():
        row |= {name: fmean(values), f"{name}_spread": stdev(values)}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_options(parser)
    parser.add_argument("--only", nargs="+", choices=BACKBONES, default=list(BACKBONES))
    options = parser.parse_args()
    for contest in contests(options):
        budget, rows = options.budget or BUDGETS[contest.setting], []
        for network in options.only:
            for variant, seed in product(VARIANTS, SEEDS) if options.again else ():
                shutil.rmtree(contest.folder(run_name(network, variant, seed), budget), ignore_errors=True)
            train_variants(contest, network, budget)
        for network, variant in product(BACKBONES, VARIANTS):
            results = [contest.kept(run_name(network, variant, seed), budget) for seed in SEEDS]
            if all(results):
                labels = contest.labels(budget, results[0]) | {"contender": network, "variant": variant}
                rows.append(labels | summary(results))
        write(f"ablation_{contest.name}", rows)


if __name__ == "__main__":
    main()
