"""The `gaitembed` program."""

import atexit
import gc

from gaitembed.cli import main


def run() -> None:
    # Collecting garbage among torch's million objects, as they load and at exit, costs half a second.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    main()


def _skip_last_collection() -> None:
    """Unless a library built with nanobind, such as triton, is loaded: it would list its objects as leaks."""
    if all(getattr(kind, "__module__", "") != "nanobind" for kind in object.__subclasses__()):
        gc.freeze()


if __name__ == "__main__":
    run()
