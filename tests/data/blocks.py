"""Figures made of rectangles, and ways to put them on disk."""

import pickle
import struct
import zlib

import cv2
import numpy as np

from gaitembed.data.reader import read_clips
from gaitembed.walks.preprocessing import Preprocessing

ROBUST, STANDARD = Preprocessing("robust"), Preprocessing("standard")


def blocks(count=12, width=14):
    """A head, a body and a leg that swings, rows 20 to 99, moving right on a 120 x 160 canvas."""
    masks = np.zeros((count, 120, 160), np.uint8)
    for time, mask in enumerate(masks):
        left = 40 + time
        mask[20:32, left + 3 : left + 11] = 255
        mask[32:100, left : left + width] = 255
        mask[68:100, left : left + width + time % 12] = 255
    return masks


def energy_image(width=14):
    return clip_of(blocks(width=width), Preprocessing("standard", 128)).energy


def clip_of(item, preprocessing=ROBUST):
    (clip,) = read_clips(item, preprocessing, segmenter="background")
    return clip


def save(path, image, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image, options)[1].tobytes())
    return path


def save_walk(folder, masks=None, name="{:03d}.png", first=1):
    for number, mask in enumerate(blocks() if masks is None else masks, first):
        save(folder / name.format(number), mask)
    return folder


def save_pickle(path, content, protocol=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, protocol))
    return path


def save_people(root, names=("ann", "bob"), walks=("a", "b")):
    for person, name in enumerate(names):
        for number, walk in enumerate(walks):
            save_walk(root / name / walk, blocks(12 + number, 14 + 2 * person))
    return root


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def png_of_chunks(*chunks):
    framed = [
        struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part))
        for part in (*chunks, b"IEND")
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def labels(table):
    return [(walk.subject, walk.view, walk.sequence) for walk in table.rows]
