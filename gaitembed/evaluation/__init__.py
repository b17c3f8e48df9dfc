"""From vectors to accuracy, by view pair and by view difference."""

from gaitembed.evaluation.evaluator import adapt_to_data, evaluate, unseen
from gaitembed.evaluation.protocols import Protocol, protocol_for
from gaitembed.evaluation.results import Evaluation
from gaitembed.evaluation.scoring import score
from gaitembed.evaluation.splits import Split

__all__ = ["Evaluation", "Protocol", "Split", "adapt_to_data", "evaluate", "protocol_for", "score", "unseen"]
