"""The `gaitembed` program."""

import atexit
import gc

from gaitembed.cli import main


def run() -> None:
    # Collecting garbage among torch's million objects, as they load and at exit, costs half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run()
