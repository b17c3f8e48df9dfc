"""A model as an ONNX graph, from one walk's frames to its vector."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from gaitembed.errors import GaitError
from gaitembed.models.matcher import Matcher
from gaitembed.models.networks import NetworkMatcher

SIGNATURE = rb"\x08.\x12\x09gaitembed"
"""How our files start: the version of the format, then the name of the producer."""
_OPSET = 18


class _OneWalk(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: Tensor) -> Tensor:
        return self.model(frames[None])[0]


def to_onnx(model: Matcher) -> bytes:
    """The model's `forward` as an ONNX file, in float32.

    Its input, `frames`, is uint8 (time, height, width) of any length, and its output is `vector`. Its
    metadata holds the model's `identity`, and its `preprocessing` as JSON.

    Raises:
        GaitError: The model is not a network from frames to a vector, or the `export` extra is missing.
    """
    model.as_embedder()
    if not isinstance(model, NetworkMatcher):
        raise GaitError(f"{model.name} is not a network, so it has no graph to export. Use its `embed`.")
    if not find_spec("onnxscript"):
        raise GaitError("exporting needs gaitembed's `export` extra. Run `pip install onnx onnxscript`.")
    model.require_gei_template()
    program = _trace(model)
    exported = program.model
    exported.producer_name = "gaitembed"
    exported.metadata_props["identity"] = model.identity
    exported.metadata_props["preprocessing"] = json.dumps(asdict(model.preprocessing))
    for node in exported.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, which name this machine's folders
    return program.model_proto.SerializeToString()


def _trace(model: NetworkMatcher) -> torch.onnx.ONNXProgram:
    example = torch.zeros(3 * model.config.window + 7, *model.preprocessing.shape, dtype=torch.uint8)
    refusal = GaitError(
        f"{model.name} cannot be exported for walks of any length. A backbone of your own must suit "
        "torch.export: write `x.shape[0]` for `len(x)`, and do not branch on a tensor."
    )
    try:
        with _quiet():
            program = torch.onnx.export(
                _OneWalk(model.frozen().cpu()).eval(),
                (example,),
                input_names=["frames"],
                output_names=["vector"],
                dynamic_shapes=({0: "time"},),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise refusal from error
    if program is None or program.model.graph.inputs[0].shape.is_static():
        raise refusal
    return program


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about torchvision and about its own internals, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
