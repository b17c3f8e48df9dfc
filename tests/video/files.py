"""Video files, written as cameras, recorders and editors write them."""

from fractions import Fraction

import av
import numpy as np

_QUICK = {
    "libx264": {"preset": "superfast"},
    "libx265": {"preset": "superfast", "x265-params": "log-level=0"},
    "libsvtav1": {"preset": "11"},
}


def encode(path, frames, codec="libx264", rate=25, *, pixels="yuv420p", stamps=None, adjust=None, **more):
    """`stamps` are in milliseconds. `adjust(stream)` sets tags. `more` is `format`, `options` or `sound`."""
    with av.open(path, "w", more.get("format"), more.get("options")) as file:
        stream = file.add_stream(codec, Fraction(rate))
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt, encoder.bit_rate, encoder.gop_size = pixels, 4_000_000, 10
        encoder.thread_count = 2  # or the bytes would depend on the machine
        encoder.options = {**_QUICK.get(codec, {})}
        if stamps is not None:
            encoder.time_base = Fraction(1, 1000)
        if adjust:
            adjust(stream)
        if seconds := more.get("sound"):
            add_sound(file, seconds)
        for place, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts = place if stamps is None else int(stamps[place])
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def add_sound(file, seconds):
    stream = file.add_stream("aac", 8000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    file.mux(stream.encode(silence) + stream.encode())


def patched(video, marker, offset, content):
    """Overwrites bytes that lie `offset` after the last `marker` in the file."""
    data = bytearray(video.read_bytes())
    at = data.rindex(marker) + offset
    data[at : at + len(content)] = content
    video.write_bytes(data)
    return video
