"""When two spellings are one person's name."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from gaitembed.errors import GaitError


def tidy(name: str) -> str:
    """The spelling that is stored: accents composed, and no spaces around it."""
    return unicodedata.normalize("NFC", name).strip()


def folded(name: str) -> str:
    """Equal for names that a reader could take for one, such as Fyc and fyc."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return " ".join("".join(each for each in letters if unicodedata.category(each) != "Cf").split())


def unaccented(name: str) -> str:
    """As `folded`, and equal for José and Jose. Outside Latin and Greek, a mark may make another letter."""
    return re.sub(r"(?<=[a-z\u03b1-\u03c9])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", folded(name)))


def check_spellings(
    labels: Iterable[str], kind: str, known: Iterable[str] = (), key: Callable[[str], str] = folded
) -> None:
    """Raises GaitError if two labels, such as Ann and ann, may or may not be one `kind` of thing."""
    spellings = {key(label): label for label in known}
    for label in sorted(labels):
        if (other := spellings.setdefault(key(label), label)) != label:
            raise GaitError(
                f"is {label!r} the same {kind} as {other!r}? If so, spell the name one way. If not, give "
                "them names that are easier to tell apart."
            )
