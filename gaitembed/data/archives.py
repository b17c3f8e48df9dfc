"""Noticing that a data set is still packed."""

import shlex
from pathlib import Path

_TAR = "tar -xf {}"
_COMMANDS = {
    ".7z": "7z x {}",
    ".zip": "unzip {}",
    ".rar": "unrar x {}",
    **dict.fromkeys((".tar.gz", ".tar.xz", ".tar.bz2", ".tgz", ".tar"), _TAR),
}


def unpacking_advice(files: list[str]) -> str:
    """Empty unless some of the files are archives with no unpacked folder beside them."""
    for suffix, command in _COMMANDS.items():
        packed = [f for f in files if f.lower().endswith(suffix) and not Path(f[: -len(suffix)]).is_dir()]
        if packed:
            first = Path(packed[0])
            loop = f"for f in *{first.name[-len(suffix) :]}; do " + command.format('"$f"') + "; done"
            line = loop if len(packed) > 1 else command.format(shlex.quote(first.name))
            found = (
                f"{len(packed)} {suffix} archives. Unpack them"
                if len(packed) > 1
                else f"a {suffix} archive. Unpack it"
            )
            return f"{found} first: cd {shlex.quote(str(first.parent))} && {line}"
    return ""


def is_archive(file: str) -> bool:
    return file.lower().endswith(tuple(_COMMANDS))
