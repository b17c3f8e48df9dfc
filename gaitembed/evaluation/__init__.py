"""From walks and a model to accuracy."""

from gaitembed.datasets import Protocol, protocol_for
from gaitembed.evaluation.evaluator import evaluate
from gaitembed.evaluation.results import Evaluation
from gaitembed.evaluation.scoring import score
from gaitembed.evaluation.seen import stands_alone, unseen

__all__ = [
    "Evaluation",
    "Protocol",
    "evaluate",
    "protocol_for",
    "score",
    "stands_alone",
    "unseen",
]
