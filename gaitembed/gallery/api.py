"""`Gallery`: enrol, search, verify and erase. What needs no model imports no torch."""

import os
import threading
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gaitembed.console import note
from gaitembed.data.reader import Source, Watch, read_walks, suited_preprocessing
from gaitembed.data.sources import open_source
from gaitembed.database.connection import Database, is_gallery
from gaitembed.database.contents import Contents, Where
from gaitembed.database.names import tidy
from gaitembed.errors import GaitError
from gaitembed.gallery.cache import index_kind
from gaitembed.gallery.erasure import erase
from gaitembed.gallery.originals import has_file, require_everyones_files, require_same_walks
from gaitembed.gallery.results import FALSE_MATCH_RATE, LOWEST_RATE, Added, Audit, Query, Result
from gaitembed.gallery.tracks import unjudged
from gaitembed.video import SEGMENTERS
from gaitembed.walks.table import Clip, Embedding, Table, Walk

if TYPE_CHECKING:
    import torch

    from gaitembed.gallery.descriptions import Describe
    from gaitembed.gallery.held_model import HeldModel
    from gaitembed.gallery.searcher import Searcher
    from gaitembed.models import Embedder, Matcher


class Gallery:
    """Enrolled people and the model that embedded them, in one file, which the first `add` creates.

    It follows the file when another process changes or replaces it. Several threads may share one gallery.

    Args:
        path: The file.
        model: A model, or what `gaitembed.load` takes. An existing gallery accepts only its own.
        device: "cpu", "cuda" or "cuda:N". The default is CUDA when present.
        segmenter: "neural" or "background": how people are found in video. The default is the gallery's own.

    Raises:
        GaitError: From every method, if the file is missing, damaged or no gallery.

    Example:
        >>> with gaitembed.Gallery("office.gallery") as gallery:
        ...     gallery.add("door.mp4", subject="alice")
        ...     names = [result.identity for result in gallery.search("hall.mp4")]
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: "Matcher | str | os.PathLike[str] | None" = None,
        device: "str | torch.device | None" = None,
        segmenter: str | None = None,
    ) -> None:
        if segmenter not in (None, *SEGMENTERS):
            raise GaitError(f"there is no segmenter {segmenter!r}. Use {' or '.join(SEGMENTERS)}.")
        self.path = Path(path).expanduser()
        self._database = Database(self.path)
        self._wanted, self._device, self._segmenter = model, device, segmenter
        self._last_held: HeldModel | None = None
        self._last_searcher: Searcher | None = None
        self._opening = threading.Lock()
        if model is not None:
            self._held()  # a wrong model is refused at once

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        return str(self.path)

    def close(self) -> None:
        """Frees the file and the index, as leaving a `with` block does. The next call opens them again."""
        self._last_searcher = None
        self._database.close()

    @property
    def model(self) -> "Embedder":
        """The model that the gallery holds, which embeds every walk that is enrolled or searched for."""
        return self._held().model

    @property
    def subjects(self) -> list[str]:
        """The names of the enrolled people, sorted."""
        with self._database.reading() as contents:
            return contents.subjects()

    @property
    def pending_erasure(self) -> bool:
        """Whether an interrupted `remove` is still to be finished."""
        with self._database.reading() as contents:
            return bool(contents.unfinished_erasures())

    def counts(self) -> tuple[int, int]:
        """Counts what is enrolled. It is quicker than `info`, which opens the model.

        Returns:
            The number of walks and the number of people.

        Example:
            >>> walks, people = gallery.counts()
        """
        with self._database.reading() as contents:
            return contents.size(), contents.population()

    def info(self) -> dict[str, Any]:
        """Describes the gallery, as `gaitembed info` does.

        Returns:
            A dict. `subjects` and `sequences` count people and walks, and `keys` and `views` say what a
            search can be narrowed by. `threshold` is the usual distance under which someone is named, or
            None with a `reason`. `pending_erasure` is true until an interrupted `remove` is finished.
            `partial` is true if it holds GEIs alone, although its model also reads frames.

        Example:
            >>> gallery.info()["keys"]
            ['subject', 'view', 'sequence', 'site']
        """
        with self._database.reading() as contents:
            searcher = self._searcher(contents, {}) if contents.size() else None
            return {
                "path": str(self.path),
                "format_version": contents.version,
                "subjects": contents.population(),
                "sequences": contents.size(),
                "views": contents.views(),
                "keys": contents.keys(),
                "model": contents.model_name(),
                "segmenter": contents.segmenter(),
                "partial": contents.is_gei_only(),
                "index": index_kind(contents.size()),
                "false_match_rate": FALSE_MATCH_RATE,
                "threshold": searcher.rule.usual_threshold() if searcher and searcher.rule else None,
                "reason": searcher.why_uncalibrated if searcher else "The gallery is empty.",
                "pending_erasure": bool(contents.unfinished_erasures()),
            }

    def energy(self, walk_id: int) -> np.ndarray | None:
        """Reads the gait energy image (GEI) of an enrolled walk.

        Args:
            walk_id: From a `Match`.

        Returns:
            A (height, width) uint8 image, or None if the walk was enrolled as a vector.

        Raises:
            GaitError: The walk is not in the gallery.

        Example:
            >>> image = gallery.energy(result.matches[0].walk_id)
        """
        with self._database.reading() as contents:
            if not contents.holds(walk_id):
                raise GaitError(f"{self.path} has no walk {walk_id}. It may have been removed: search again.")
            return dict(contents.geis([walk_id])).get(walk_id)

    def enrolled(self, where: Where | None = None) -> tuple[list[Walk], np.ndarray]:
        """Lists the enrolled walks.

        Args:
            where: Keeps the walks with these labels, as in `search`.

        Returns:
            The walks, and their vectors as (walks, dimensions).

        Raises:
            GaitError: No enrolled walk has those labels.

        Example:
            >>> walks, vectors = gallery.enrolled({"subject": "alice"})
        """
        with self._database.reading() as contents:
            ids = self._searcher(contents, dict(where or {})).ranker.index.rows.ids
            return [walk for _, walk in sorted(contents.walks(ids.tolist()).items())], contents.vectors(ids)

    def model_for(self, sources: Source) -> "Embedder":
        """The model as `add` would use it. One that learns nothing takes its first walks' preprocessing.

        Args:
            sources: Whatever `gaitembed.open` takes.

        Returns:
            The same as `model`, once the gallery exists.

        Example:
            >>> gaitembed.Gallery("new.gallery", "gei").model_for("casia-b/").preprocessing
        """
        return self._held_to_enrol(open_source(sources)).model

    def add(
        self, sources: Source, subject: str | None = None, track: int | str | None = None, force: bool = False
    ) -> Added:
        """Enrols the walks that the gallery does not hold yet. Doubts about who is who go to stderr.

        Args:
            sources: Whatever `gaitembed.open` takes.
            subject: One name for all the walks, in place of their own.
            track: The walker in a recording that may show several people: 2, "1,3" or "all".
            force: Enrol walks even if they are unlike that person's earlier walks from the same view.

        Returns:
            How many walks were new, and how many were there already.

        Raises:
            GaitError: A walk has no name or two, a pick is needed or fits no one person, or a walk is
                unlike its person.

        Example:
            >>> gallery.add("door.mp4", subject="alice", track=2).new
            4
        """
        from gaitembed.gallery.enrolment import Enrolment

        carried: set[str] = set()
        for source in sources if isinstance(sources, list | tuple) else [sources]:
            root = source.root if isinstance(source, Table) else source
            if isinstance(root, str | os.PathLike) and is_gallery(root):
                with Gallery(root, device="cpu") as earlier:
                    earlier._check_originals(open_source(source))
                    carried.update(map(tidy, earlier.subjects))
        table = open_source(sources, subject, track)
        held = self._held_to_enrol(table)
        return Enrolment(self._database, held, self._segmenter, force, carried).run(table)

    def remove(self, *subjects: str) -> int:
        """Erases people so that no byte of them stays in the file, and finishes any earlier erasure.

        Args:
            *subjects: Their names.

        Returns:
            How many walks they had.

        Raises:
            GaitError: A name is not enrolled, in which case nobody is removed, or the disk is full.

        Example:
            >>> gallery.remove("alice", "bob")
            8
        """
        self._last_searcher = None
        return erase(self._database, subjects)

    def search(
        self,
        queries: Source,
        k: int = 5,
        where: Where | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
        describe: "Describe | None" = None,
    ) -> list[Result]:
        """Ranks the enrolled people for each walk, and gives a verdict for each person in a recording.

        Args:
            queries: Whatever `gaitembed.open` takes.
            k: How many people to list.
            where: Keeps the enrolled walks with these labels, as in {"view": "090", "site": ["a", "b"]}.
            false_match_rate: The share of strangers that may be given a name, from 0.0002 to 0.5.
            describe: What is known of the walker, by the columns of the manifest that was enrolled, as in
                {"sex": "female"}. A value of None is taken from each query's own manifest column. Someone
                who was described otherwise counts as a tenth further away for each, and is not excluded.

        Returns:
            One result for each walk found in `queries`, in order.

        Raises:
            GaitError: The queries hold no usable walk, or no enrolled walk has those labels or columns.

        Example:
            >>> for result in gallery.search("hall.mp4", where={"site": "north"}):
            ...     print(result.track, result.verdict, result.identity)
        """
        self.search_embedded([], k, where, false_match_rate, describe)  # a mistake does not wait for reading
        return self.search_embedded(self.embed(queries), k, where, false_match_rate, describe)

    def verify(
        self,
        subject: str,
        queries: Source,
        false_match_rate: float = FALSE_MATCH_RATE,
        describe: "Describe | None" = None,
    ) -> list[Result]:
        """Checks walks against the person they are claimed to show.

        Args:
            subject: The claimed name.
            queries: Whatever `gaitembed.open` takes.
            false_match_rate: As in `search`.
            describe: As in `search`.

        Returns:
            One result for each walk. It is a match only if `search` would name this person, and its
            `matches` holds them alone.

        Raises:
            GaitError: The name is not enrolled, or the queries hold no usable walk.

        Example:
            >>> gallery.verify("alice", "hall.mp4")[0].verdict
            'match'
        """
        with self._database.reading() as contents:
            contents.spellings(subject)
        self.search_embedded([], 1, None, false_match_rate, describe)
        embedded = self.embed(queries)
        with self._database.reading() as contents:
            searcher = self._searcher(contents, {}, embedded)
            return searcher.verify(subject, embedded, false_match_rate, describe or {})

    def embed(self, queries: Source, keep_energy: bool = False, watch: Watch | None = None) -> list[Query]:
        """The first half of `search`, for searching with the same walks more than once.

        Args:
            queries: Whatever `gaitembed.open` takes.
            keep_energy: Keep each walk's GEI, which a report shows.
            watch: Called with each recording and all that was found in it.

        Returns:
            One query for each walk, for `search_embedded`.

        Raises:
            GaitError: The queries hold no usable walk.

        Example:
            >>> embedded = gallery.embed("hall.mp4")
        """
        from gaitembed.gallery.filming import angle_seen

        with self._database.reading() as contents:
            held, own = self._held_for(contents), contents.segmenter()
        model, table, geis, angles = held.model, open_source(queries), [], []
        segmenter = self._segmenter or table.segmenter or own
        if own and segmenter != own and (table.recordings or table.segmenter):
            note(f"{self.path} uses the {own} segmenter. With the {segmenter} one, fewer people are named.")

        def noting_gei(walk: Clip | Embedding) -> Clip | Embedding:
            geis.append(walk.energy if keep_energy and isinstance(walk, Clip) else None)
            angles.append(angle_seen(walk.energy) if isinstance(walk, Clip) else np.nan)
            return walk

        read = read_walks(
            table,
            model.preprocessing,
            model.needs_frames,
            held.identity,
            segmenter=segmenter,
            watch=watch,
            extras=model.extras,
        )
        described = model.describe_clips(map(noting_gei, read))
        for line in unjudged(table, described.walks):
            note(line)
        columns = zip(described.walks, described.vectors, geis, described.partial, angles, strict=True)
        return [
            Query(walk, vector, gei, gei_only, held.identity, angle)
            for walk, vector, gei, gei_only, angle in columns
        ]

    def search_embedded(
        self,
        queries: Sequence[Query],
        k: int = 5,
        where: Where | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
        describe: "Describe | None" = None,
    ) -> list[Result]:
        """The second half of `search`.

        Args:
            queries: What this gallery's `embed` returned.
            k: As in `search`.
            where: As in `search`.
            false_match_rate: As in `search`.
            describe: As in `search`.

        Returns:
            One result for each query, in order.

        Raises:
            GaitError: Another model embedded the queries, or no enrolled walk has those labels.

        Example:
            >>> strict = gallery.search_embedded(embedded, false_match_rate=0.01)
        """
        if k < 1:
            raise GaitError(f"k is how many people to list: 1 or more, not {k}.")
        if not isinstance(where, Mapping | None):
            raise GaitError(f"where is a dict, such as {{'site': 'north'}}, not {where!r}.")
        if not isinstance(describe, Mapping | None) or not all(
            isinstance(value, str | None) for value in (describe or {}).values()
        ):
            raise GaitError(f"describe is a dict of text, such as {{'sex': 'female'}}, not {describe!r}.")
        if not LOWEST_RATE <= false_match_rate <= 0.5:
            raise GaitError(
                f"the false-match rate is a share from {LOWEST_RATE:g} to 0.5 (0.05 is 5%), "
                f"not {false_match_rate:g}."
            )
        with self._database.reading() as contents:
            searcher = self._searcher(contents, dict(where or {}), queries)
            return searcher.search(queries, k, false_match_rate, describe or {})

    def audit(self, probes: Source | None = None) -> Audit:
        """Measures how well enrolled templates can be rebuilt from the distances that searches return.

        It changes nothing, and the rebuilt templates are neither kept nor returned.

        Args:
            probes: The walks to submit, of people who are not enrolled. The default is 256 simulated ones.
                More walks, or walks from the gallery's own cameras, give away more.

        Returns:
            The rates.

        Raises:
            GaitError: The gallery is empty, or `probes` holds no usable walk.

        Example:
            >>> gallery.audit().accepted
            {'exact': 100.0, '1000': 100.0, '100': 100.0, '10': 40.0}
        """
        from gaitembed.gallery.audit import audit, simulated_probes

        with self._database.reading() as contents:
            self._searcher(contents, {})  # an empty gallery does not wait for the simulation
            model, gei_only = self._held_for(contents).model, contents.is_gei_only()
        queries = self.embed(simulated_probes(model, gei_only) if probes is None else probes)
        with self._database.reading() as contents:
            return audit(self._searcher(contents, {}, queries), model, queries)

    def _check_originals(self, table: Table) -> None:
        """`table` is this gallery as a source. The reader checks the files that have a fingerprint."""
        require_everyones_files(table)
        if unsure := [walk for walk in table.walks if has_file(walk) and not walk.source_fingerprint]:
            with self._database.reading() as contents:
                require_same_walks(table.with_rows(unsure), contents, self.model.preprocessing)

    def _held(self) -> "HeldModel":
        if not self._database.exists():
            return self._held_for(None)
        with self._database.reading() as contents:
            return self._held_for(contents)

    def _held_to_enrol(self, table: Table) -> "HeldModel":
        """In a new gallery, a model that learns nothing takes the walks as they are prepared."""
        from gaitembed.gallery.held_model import HeldModel

        held = self._held()
        adapted = held.original.adapted(suited_preprocessing(table, held.model.preprocessing))
        if adapted is held.original or self._database.exists():
            return held
        return HeldModel.open(self.path, None, adapted, self._device)

    def _held_for(self, contents: Contents | None) -> "HeldModel":
        from gaitembed.gallery.held_model import HeldModel

        with self._opening:
            held = self._last_held
            if held is None or (contents and contents.model_digest() != held.digest):
                held = self._last_held = HeldModel.open(self.path, contents, self._wanted, self._device)
            return held

    def _searcher(self, contents: Contents, where: Where, queries: Sequence[Query] = ()) -> "Searcher":
        from gaitembed.gallery.searcher import Searcher

        held, last = self._held_for(contents), self._last_searcher
        if any(query.model not in ("", held.identity) for query in queries):
            raise GaitError(f"another model than that of {self.path} embedded these walks. Embed them again.")
        if last is None or (last.where, last.revision) != (where, contents.revision()):
            last = self._last_searcher = Searcher(contents, held, deepcopy(where))
        return last
