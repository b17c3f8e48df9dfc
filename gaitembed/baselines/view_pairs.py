"""Methods that know the probe's view and the gallery's, and have learned how the two relate."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gaitembed.baselines.learning import sample
from gaitembed.baselines.method import ScoringMethod, euclidean
from gaitembed.baselines.templates import pixels_of
from gaitembed.errors import GaitError
from gaitembed.walks.labels import canonical
from gaitembed.walks.table import Clip

_MOST_VIEWS = 24


@dataclass
class ViewPairMethod(ScoringMethod):
    """Walks from one and the same view need no carrying over, and are matched directly."""

    learns = True
    most_walks: int = 10_000

    @property
    def needs_frames(self) -> bool:
        return False

    def describe(self, clip: Clip) -> np.ndarray:
        return pixels_of("gei", clip)

    def fit(self, clips: Iterable[Clip]) -> None:
        walks = sample(clips, self.describe, self.most_walks)
        # A person's first walks in each view make one take, their second walks another.
        takes: dict[str, dict[tuple[int, int], np.ndarray]] = {}
        for value, person, view in zip(walks.values, walks.people, walks.views, strict=True):
            seen = takes.setdefault(canonical(view), {})
            seen[person, next(n for n in range(len(seen) + 1) if (person, n) not in seen)] = value
        whole = sorted(set.intersection(*map(set, takes.values())))
        if "" in takes or not 2 <= len(takes) <= _MOST_VIEWS or len({person for person, _ in whole}) < 2:
            raise GaitError(
                f"this method needs walks labelled with 2 to {_MOST_VIEWS} views, and at least two people "
                "seen from all of them. Use such data, or lda or vidp, which need no views."
            )
        views = {view: np.array([takes[view][take] for take in whole]) for view in sorted(takes)}
        self.state = {f"mean {view}": rows.mean(0) for view, rows in views.items()}
        learned = self.relate({view: rows - rows.mean(0) for view, rows in views.items()})
        self.state |= {key: np.ascontiguousarray(value, np.float32) for key, value in learned.items()}

    def distances(
        self, probes: Sequence[np.ndarray], gallery: Sequence[np.ndarray], probe_view: str, gallery_view: str
    ) -> np.ndarray:
        source, target = canonical(probe_view), canonical(gallery_view)
        fitted = [key.removeprefix("mean ") for key in self.state if key.startswith("mean ")]
        for view in (source, target):
            if view not in fitted:
                raise GaitError(
                    f"this method was fitted on the views {', '.join(sorted(fitted))}, and cannot match "
                    f"{f'view {view}' if view else 'a walk without a view'}. Fit it on the tested views."
                )
        first = np.array(probes) - self.state[f"mean {source}"]
        second = np.array(gallery) - self.state[f"mean {target}"]
        return euclidean(first, second) if source == target else self.across(first, second, source, target)

    @abstractmethod
    def relate(self, views: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Each view's (takes, features), less their mean -> what `across` needs in `state`."""

    @abstractmethod
    def across(self, probes: np.ndarray, gallery: np.ndarray, source: str, target: str) -> np.ndarray:
        """The distances between two views' walks, each less its view's mean."""
