"""Writing a store, and resuming, repairing or updating one."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from gaitembed.console import note, track
from gaitembed.data.decoding import Decoded, Reading, Watch, decode_rows
from gaitembed.data.journal import Entry, Journal, walk_from
from gaitembed.data.stamps import digest, stamps_of
from gaitembed.data.store.reading import HEADER, Header, Store, intact, is_store, require_usable, store_of
from gaitembed.datasets import data_set_of
from gaitembed.errors import GaitError
from gaitembed.files import write_file
from gaitembed.video import DEFAULT_SEGMENTER
from gaitembed.walks.faults import Tally
from gaitembed.walks.preprocessing import Preprocessing
from gaitembed.walks.table import Clip, Recording, Row, Table, name_of

_LOCK = f".{HEADER}.lock"


def prepare(
    table: Table,
    out: Path,
    preprocessing: Preprocessing,
    *,
    segmenter: str | None = None,
    watch: Watch | None = None,
    promptly: bool = False,
) -> Store:
    """Decodes and aligns on all cores. Run again, it decodes only what is missing, damaged or changed.

    Args:
        table: What `gaitembed.open` returns.
        out: A new or empty folder, or this source's store.
        preprocessing: How the walks are aligned.
        segmenter: How people are found in video. By default, as the store or the source remembers.
        watch: Called with each recording and all that was found in it, so each is decoded again.
        promptly: If the source is unchanged, check the store only as `Store.verify(promptly=True)` does.

    Raises:
        GaitError: `out` holds something else, or no walk is usable.
    """
    require_usable(table, preprocessing, segmenter)
    if (origin := store_of(table)) and out.resolve() == origin.path.resolve():
        return origin
    split = table.split.as_json() if table.split else [None, None]
    wanted = Header(
        preprocessing, table.layout, str(table.root.resolve()), simulated=table.simulated, split=split
    )
    with _claim(out, wanted) as header:
        finished, draft = header.journal(out), header.journal(out, ahead=1)
        entries, begun = list(finished.entries()), list(draft.entries())
        segmenter = segmenter or _segmenter_of(begun + entries) or table.segmenter or DEFAULT_SEGMENTER
        stamps = stamps_of(table.rows, segmenter)
        again = {
            stamp
            for stamp, row in zip(stamps, table.rows, strict=True)
            if watch and isinstance(row, Recording)
        }

        def still_good(entry: Entry) -> bool:
            return entry.stamp not in again and _segmenter_of([entry]) in ("", segmenter)

        same_labels = replace(header, generation=0, fingerprint="", checksum="") == wanted
        if promptly and same_labels and not begun and [e.stamp for e in entries if still_good(e)] == stamps:
            with suppress(GaitError):  # what is damaged is repaired below
                (store := Store.open(out)).verify(promptly=True)
                return store
        reusable = {entry.stamp: entry for entry in intact(finished, entries) if still_good(entry)}
        if (
            stamps
            and list(reusable) == stamps
            and len(entries) == len(stamps)
            and finished.ends_with(entries[-1])
        ):
            draft.delete()
            return _finish(out, wanted, finished, list(reusable.values()))
        kept = []
        for entry, written, stamp in zip(intact(draft, begun), begun, stamps, strict=False):
            if entry.ends != written.ends or entry.stamp != stamp or not still_good(entry):
                break
            kept.append(entry)
        todo = list(zip(stamps, table.rows, strict=True))[len(kept) :]
        reading = Reading(preprocessing, True, segmenter, check=not data_set_of(table), outlines=bool(watch))
        fresh = decode_rows([row for stamp, row in todo if stamp not in reusable], reading)

        def decoded(stamp: str, row: Row) -> tuple[str, Decoded]:
            result = finished.read(reusable[stamp]) if stamp in reusable else next(fresh)
            if watch and result.extracted:
                watch(Recording.of(row), result.extracted)
            return stamp, result

        entries = draft.extend(kept, track((decoded(*each) for each in todo), "Preparing", len(todo)))
        next(fresh, None)  # lets the workers go
        tally = Tally()
        for row, entry in zip(table.rows, entries, strict=True):
            tally.add(name_of(row), entry.faults)
        tally.conclude()
        return _finish(out, wanted, draft, entries)


def write_store(clips: Iterable[Clip], out: Path, preprocessing: Preprocessing, layout: str) -> Store:
    """A store of clips that have no files. It replaces an earlier one written here with the same settings."""
    wanted = Header(preprocessing, layout, "", simulated=layout == "simulated")
    with _claim(out, wanted) as header:
        draft = header.journal(out, ahead=1)
        entries = draft.extend([], (("", Decoded([clip])) for clip in clips))
        if not entries:
            raise GaitError(f"there is no walk to write to {out}. Give at least one.")
        return _finish(out, wanted, draft, entries)


@contextmanager
def _claim(out: Path, wanted: Header) -> Iterator[Header]:
    """Locks `out`, which is new, empty or this same store, and gives its header."""
    foreign = out.is_file() or any(not path.name.startswith(f".{HEADER}") for path in out.glob("*"))
    if foreign and not is_store(out):
        raise GaitError(f"{out} exists and is not a store. Choose a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    lock = FileLock(out / _LOCK, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another process that is writing {out}.")
        lock.acquire()
    try:
        if not is_store(out):
            wanted.write(out)
        header = Header.read(out)
        if (header.source, header.preprocessing) != (wanted.source, wanted.preprocessing):
            if header.generation or any(entry.lengths for entry in header.journal(out, ahead=1).entries()):
                raise GaitError(
                    f"{out} is a store of {header.source or header.layout + ' walks'} "
                    f"with {header.preprocessing}. Choose another folder, or delete this one."
                )
            header.journal(out, ahead=1).delete()  # an attempt that stored nothing has no claim
            wanted.write(out)
            header = wanted
        yield header
    finally:
        lock.release()


def _finish(out: Path, header: Header, files: Journal, entries: list[Entry]) -> Store:
    walks = [walk for entry in entries for walk in entry.walks]
    columns = {
        "lengths": [length for entry in entries for length in entry.lengths],
        "checksums": [pair for entry in entries for pair in entry.checksums],
        "walks": list(zip(*walks, strict=True)),
    }
    write_file(files.table, table := json.dumps(columns).encode())
    digests = [entry.digest for entry in entries if entry.walks]
    fingerprint = digest([str(header.preprocessing), header.split[:2], digests])
    header = replace(header, generation=files.generation, fingerprint=fingerprint)
    replace(header, checksum=header.checksum_with(table)).write(out)
    for generation in range(1, files.generation):
        Journal(out, generation, files.shape).delete()
    return Store.open(out)


def _segmenter_of(entries: list[Entry]) -> str:
    return next(filter(None, (walk_from(walk).segmenter for entry in entries for walk in entry.walks)), "")
