"""The codes of a large gallery's index: slow to compute, so writes leave them ready in the file."""

from gaitembed.database.contents import Contents, Rows
from gaitembed.gallery import index
from gaitembed.gallery.index import ApproximateIndex, Codes, ExactIndex, Index

_NAME = "codes-1"  # give it a new name when its meaning changes: older files then have it computed afresh
_GROWTH_BEFORE_RETRAINING = 2


def index_kind(walks: int) -> str:
    return "exact" if walks <= index.LARGEST_EXACT else "approximate"


def refresh(contents: Contents) -> None:
    """Call it in a transaction that has changed the walks."""
    size = contents.size()
    if index_kind(size) == "approximate":
        codes = _read(contents)
        if codes is None or size > _GROWTH_BEFORE_RETRAINING * codes.size_at_training[0]:
            codes = Codes.train(contents)
        contents.cache(_NAME, vars(codes.with_new_walks(contents)))


def open_index(contents: Contents, rows: Rows | None = None, gpu: int | None = None) -> Index:
    """Over the given rows, or all."""
    if index_kind(len(rows.ids) if rows else contents.size()) == "exact":
        return ExactIndex(contents, rows or contents.rows(), gpu)
    codes = (_read(contents) or Codes.train(contents)).with_new_walks(contents)
    return ApproximateIndex(contents, codes.only(rows) if rows else codes, gpu)


def _read(contents: Contents) -> Codes | None:
    arrays = contents.cached(_NAME)
    if arrays and contents.version == 1:
        arrays["templates"] = contents.rows().templates
    return Codes(**arrays) if arrays else None
