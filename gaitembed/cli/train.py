"""`gaitembed train`"""

import os

import click

from gaitembed.cli.options import device_option, plugin_option, segmenter_option


@click.command("train")
@click.argument("recipe")
@click.option("--data", metavar="SOURCE", help="Train on this source in place of the recipe's.")
@click.option("--out", metavar="DIR", help="The run's folder. Default: runs/<recipe name>.")
@click.option(
    "--set", "overrides", metavar="KEY=VALUE", multiple=True, help="Change a key, as in train.steps=20."
)
@segmenter_option
@device_option
@plugin_option
def command(
    recipe: str,
    data: str | None,
    out: str | None,
    overrides: tuple[str, ...],
    segmenter: str | None,
    device: str | None,
) -> None:
    """Train a model, or resume its training.

    RECIPE is a TOML file, or the name of a shipped one such as oumvlp_3dcnn_attn or finetune.
    Prints the path of the model file. On several GPUs: torchrun --nproc-per-node N -m gaitembed train RECIPE
    """
    # torch reads this at its first tensor. Without huge pages, page faults take much of a step on a CPU.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    from gaitembed.training.api import train
    from gaitembed.training.processes import leads

    run = train(recipe, data, out, overrides, device, segmenter=segmenter)
    if leads():
        click.echo(run.model)
