"""When two spellings are one person's name."""

import unicodedata


def tidy(name: str) -> str:
    """The spelling that is stored: accents composed, and no spaces around it."""
    return unicodedata.normalize("NFC", name).strip()


def folded(name: str) -> str:
    """Equal for names that a reader could take for one, such as Fyc and fyc."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return " ".join("".join(each for each in letters if unicodedata.category(each) != "Cf").split())
