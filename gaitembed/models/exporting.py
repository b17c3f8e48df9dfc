"""A model as an ONNX graph, from one walk's frames to its vector."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gaitembed.errors import GaitError
from gaitembed.hardware import full_precision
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
    if not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise GaitError("exporting needs two more packages. Run `pip install onnxscript onnxruntime`.")
    model.require_gei_template()
    frozen = model.frozen().cpu()
    try:
        program = _trace(frozen)
        program.model.producer_name = "gaitembed"
        program.model.metadata_props["identity"] = model.identity
        program.model.metadata_props["preprocessing"] = json.dumps(asdict(model.preprocessing))
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # tracebacks, which name this machine's folders
        content = program.model_proto.SerializeToString()
        _check(content, frozen)
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise GaitError(
            f"{model.name} cannot be exported for walks of any length. A backbone of your own must suit "
            "torch.export: write `x.shape[0]` for `len(x)`, and do not branch on a tensor."
        ) from error
    return content


def _trace(model: NetworkMatcher) -> Any:
    example = torch.zeros(3 * model.config.window + 7, *model.preprocessing.shape, dtype=torch.uint8)
    with _quiet():
        return torch.onnx.export(
            _OneWalk(model).eval(),
            (example,),
            input_names=["frames"],
            output_names=["vector"],
            dynamic_shapes=({0: "time"},),
            opset_version=_OPSET,
            verbose=False,
        )


def _check(content: bytes, model: NetworkMatcher) -> None:
    """The exporter can fix a length to that of its example without a word, so other lengths are tried."""
    import onnxruntime  # type: ignore[import-untyped]

    silent = onnxruntime.RunOptions()
    silent.log_severity_level = 4
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for time in (model.config.window - 1, model.config.window + 1):
        frames = np.random.default_rng(0).integers(0, 256, (time, *model.preprocessing.shape), np.uint8)
        with full_precision(model.device):
            expected = model(torch.from_numpy(frames)[None])[0].numpy()
        np.testing.assert_allclose(session.run(None, {"frames": frames}, silent)[0], expected, atol=1e-3)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about torchvision and about its own internals, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
            yield
    finally:
        logger.setLevel(level)
