"""From video or photographs to walks: decode, find people, track them, and cut their walks.

`recording` decodes. A segmenter, `neural` or `subtraction`, finds and tracks people. `cutting` keeps the
stretches in which they walk, `identity` tells who came back, and `extraction` joins the steps.
"""

SEGMENTERS = ("neural", "background")
DEFAULT_SEGMENTER = "neural"
