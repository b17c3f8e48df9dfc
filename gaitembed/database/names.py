"""When two spellings are one person's name."""

import unicodedata
from collections.abc import Iterable

from gaitembed.errors import GaitError


def tidy(name: str) -> str:
    """The spelling that is stored: accents composed, and no spaces around it."""
    return unicodedata.normalize("NFC", name).strip()


def folded(name: str) -> str:
    """Equal for names that a reader could take for one, such as Fyc and fyc."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return " ".join("".join(each for each in letters if unicodedata.category(each) != "Cf").split())


def check_spellings(labels: Iterable[str], kind: str, known: Iterable[str] = ()) -> None:
    """Raises GaitError if two labels, such as Ann and ann, may or may not be one `kind` of thing."""
    spellings = {folded(label): label for label in known}
    for label in sorted(labels):
        if (other := spellings.setdefault(folded(label), label)) != label:
            raise GaitError(
                f"is {label!r} the same {kind} as {other!r}? If so, spell the name one way. If not, give "
                "them names that are easier to tell apart."
            )
