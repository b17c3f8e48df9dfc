"""Opens a local page in the headless Chromium that is on PATH."""

import os
import subprocess
import tempfile
from pathlib import Path

_OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def render(page: Path, screenshot: Path, width: int, height: int) -> str:
    """Saves a screenshot, and returns the document as the browser understood it."""
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # where Chromium cannot start its sandbox
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            *("chromium", "--headless", "--disable-gpu", "--no-first-run", "--hide-scrollbars", *_OFFLINE),
            *(["--no-sandbox"] if as_root else []),
            f"--user-data-dir={profile}",
            f"--window-size={width},{height}",
            f"--screenshot={screenshot.resolve()}",
            "--dump-dom",
            page.resolve().as_uri(),
        ]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout
