"""The classical methods. SciPy, scikit-learn and hmmlearn are imported only by the step that needs them."""

from gaitembed.baselines.contour_hmm import ContourHmm
from gaitembed.baselines.cross_view import Cmcc, Svr, Tsvd
from gaitembed.baselines.humanid import HumanId
from gaitembed.baselines.legs import Thigh
from gaitembed.baselines.method import Method, ScoringMethod
from gaitembed.baselines.moments import VelocityMoments
from gaitembed.baselines.procrustes import Procrustes, StaticDynamic
from gaitembed.baselines.projections import Lda, Lpp, Pca, Vidp
from gaitembed.baselines.rectification import LegAngles, Rectified
from gaitembed.baselines.stances import DynamicsNormalised
from gaitembed.baselines.symmetry import Symmetry
from gaitembed.baselines.templates import Cgi, Geni, Gfi, template_of
from gaitembed.baselines.unwrapping import Unwrapping

METHODS: dict[str, type[Method]] = {
    "geni": Geni,
    "gfi": Gfi,
    "cgi": Cgi,
    "pca": Pca,
    "lda": Lda,
    "lpp": Lpp,
    "tsvd": Tsvd,
    "svr": Svr,
    "cmcc": Cmcc,
    "vidp": Vidp,
    "humanid": HumanId,
    "dynamics_normalised": DynamicsNormalised,
    "unwrapping": Unwrapping,
    "contour_hmm": ContourHmm,
    "procrustes": Procrustes,
    "velocity_moments": VelocityMoments,
    "symmetry": Symmetry,
    "thigh": Thigh,
    "static_dynamic": StaticDynamic,
    "leg_angles": LegAngles,
    "rectified": Rectified,
}

__all__ = ["METHODS", "Method", "ScoringMethod", "template_of"]
