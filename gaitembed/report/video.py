"""The video of `search --video`: each person outlined, with their track and verdict."""

import os
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path, PurePath

import av
import numpy as np

from gaitembed.console import track
from gaitembed.errors import GaitError
from gaitembed.files import atomic_write, check_output
from gaitembed.gallery import Result
from gaitembed.report.drawing import GREEN, GREY, INK, ORANGE, Colour, label, paste
from gaitembed.report.footage import frames_again, marked, shaped_like
from gaitembed.report.timeline import clock
from gaitembed.video.extraction import Extracted, Outline
from gaitembed.walks.table import Recording

# In the header's minor version, which players ignore. It tells our videos from the user's own.
_MARK, _MARK_AT = b"gait", 12
_SIGNATURE = b".{%d}%b" % (_MARK_AT, _MARK)

_LONGEST_SIDE = 960
_FOOTER = 28  # pixels
_MILLISECOND = Fraction(1, 1000)
_LONGEST_NAME = 40


def write_search_video(
    path: str | os.PathLike[str], seen: Sequence[tuple[Recording, Extracted]], results: Sequence[Result]
) -> None:
    """Writes the searched recordings, one after another, as H.264 in a private MP4 file.

    Args:
        path: The file. It may replace only an earlier video of this kind.
        seen: What the `watch` of `Gallery.embed` was called with.
        results: The answers for those queries.

    Raises:
        GaitError: There is no recording, or `path` holds another file.

    Example:
        >>> seen = []
        >>> queries = gallery.embed("hall.mp4", watch=lambda *found: seen.append(found))
        >>> write_search_video("named.mp4", seen, gallery.search_embedded(queries))
    """
    destination = Path(path).expanduser()
    check_video(destination, [recording for recording, _ in seen])
    pictures = track(
        _pictures(seen, results), "Writing the video", sum(found.frames_read for _, found in seen)
    )
    with atomic_write(destination) as file:
        with av.open(file, "w", format="mp4") as container:
            _encode(container, pictures)
        file.seek(_MARK_AT)
        file.write(_MARK)


def check_video(path: Path, recordings: Sequence[Recording], inputs: Sequence[str | Path] = ()) -> None:
    """Raises what `write_search_video` would, so that a mistake need not wait for the search."""
    check_output(path, _SIGNATURE, [*inputs, *(recording.path for recording in recordings)])
    if not recordings:
        raise GaitError(f"the queries hold no video or photographs to draw on for {path}. Leave out --video.")


def _encode(container: av.container.OutputContainer, pictures: Iterable[tuple[float, np.ndarray]]) -> None:
    stream = container.add_stream("libx264", 30, options={"preset": "veryfast", "crf": "22"})
    encoder = stream.codec_context
    encoder.time_base, encoder.thread_type = _MILLISECOND, "AUTO"
    encoder.colorspace = 6  # BT.601, as FFmpeg converts. Players would guess from the size.
    for time, image in pictures:
        if not encoder.is_open:
            encoder.height, encoder.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts, frame.time_base = round(time / _MILLISECOND), _MILLISECOND
        container.mux(stream.encode(frame))
    container.mux(stream.encode())


def _pictures(
    seen: Sequence[tuple[Recording, Extracted]], results: Sequence[Result]
) -> Iterator[tuple[float, np.ndarray]]:
    size, time = None, -0.04
    for recording, extracted in seen:
        start = time + 0.04
        caption = partial(_caption, {each.track: each for each in results if each.query == recording.path})
        for frame in frames_again(recording):
            size, time = size or shaped_like(frame, _LONGEST_SIDE), start + frame.time
            people = [each for each in extracted.outlines.get(frame.number, ()) if each.track]
            footer = _footer(size[0], PurePath(recording.path).name, frame.time)
            yield time, np.vstack([marked(frame, size, people, caption), footer])


def _caption(results: dict[int | None, Result], person: Outline) -> tuple[str, Colour]:
    if not (result := results.get(person.track)):
        return f"{person.track}: no usable walk", GREY
    if result.identity is None:
        return f"{person.track}: {result.verdict}", ORANGE
    name = result.identity[:_LONGEST_NAME] + "..." * (len(result.identity) > _LONGEST_NAME)
    return f"{person.track}: {name}", GREEN


def _footer(width: int, name: str, time: float) -> np.ndarray:
    footer = np.full((_FOOTER, width, 3), INK, np.uint8)
    paste(footer, label(f"{clock(int(time))}  {name}", 15), 0, 1)
    paste(footer, label("A match is a lead, not proof.", 15), width, 1)
    return footer
