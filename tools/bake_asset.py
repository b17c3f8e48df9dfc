"""Bakes the simulator's asset: python tools/bake_asset.py CMU_FOLDER

Needs the `bake` extra. CMU_FOLDER holds one folder for each person, with their skeleton (.asf) and
plain walks (.amc) from the CMU Graphics Lab Motion Capture Database.
"""

import sys
from pathlib import Path

import numpy as np
from bake_bodies import bake_bodies
from bake_walks import bake_walks

from gaitembed.simulation.asset import ASSET_FILE

if __name__ == "__main__":
    np.savez_compressed(ASSET_FILE, **bake_walks(Path(sys.argv[1])), **bake_bodies())
    print(f"{ASSET_FILE}: {ASSET_FILE.stat().st_size / 1e6:.1f} MB")
