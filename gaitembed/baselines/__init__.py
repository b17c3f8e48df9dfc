"""The classical methods. SciPy, scikit-learn and hmmlearn are imported only by the step that needs them."""

from gaitembed.baselines.method import Method, ScoringMethod
from gaitembed.baselines.templates import Cgi, Gei, Geni, Gfi, template_of

METHODS: dict[str, type[Method]] = {
    "gei": Gei,
    "geni": Geni,
    "gfi": Gfi,
    "cgi": Cgi,
}

__all__ = ["METHODS", "Method", "ScoringMethod", "template_of"]
