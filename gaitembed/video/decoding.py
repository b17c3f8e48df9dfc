"""A video file's frames and their times, decoded by FFmpeg through PyAV."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from io import IOBase
from typing import IO

import av
from av.container import InputContainer
from av.stream import Disposition

from gaitembed.walks import faults, images
from gaitembed.walks.faults import Faults, Unusable

USUAL_RATE = 25  # of photographs, and of a video that states none
_MOST_HOURS = 6

DAMAGED = faults.reason("damaged in the file", "Copy it again.")
_NO_VIDEO = faults.reason(
    "not a video that can be decoded: it is damaged or unfinished, or a playlist",
    "Copy it again, or convert it to H.264 with `ffmpeg -i VIDEO new.mp4`.",
)
_NO_CODEC = faults.reason(
    "its codec is missing",
    "Export it as H.264 from the recorder's own player, or try `ffmpeg -i VIDEO new.mp4`.",
)
_NOT_OPEN = faults.reason("its bytes cannot be read", 'Give its path, or open it with mode "rb".')
_CLOSED = faults.reason("it has been closed", "Keep it open until it has been read, or give its path.")
_NO_PICTURE = faults.reason("no moving picture", "Give a video of someone walking.")
_TOO_SLOW = faults.reason("too few frames a second to show a step", "Record at 10 frames a second or more.")
_ENDS_EARLY = faults.reason(
    "the video ends early", "Copy it again, or keep what is there with `ffmpeg -i VIDEO new.mp4`."
)
_TOO_LONG = faults.reason(f"over the limit of {_MOST_HOURS} hours", "Cut it into shorter files.")

# Formats that hold their own frames. A playlist would have FFmpeg open the files or URLs that it names.
_FORMATS = (
    "mov,avi,matroska,mpeg,mpegts,asf,flv,ogg,mxf,nut,dv,dhav,gif,ivf,yuv4mpegpipe,"
    "h264,hevc,av1,obu,m4v,mpegvideo,mjpeg,jpeg_pipe,mp3,wav,aac,flac"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_DECODER_OPTIONS = {"max_pixels": str(2 * faults.MOST_PIXELS)}  # with room for the decoder's padding
_HEALING = 1.0  # seconds
_HELD_BACK = 3  # frames from before a loss that the decoder may give after it
_LEAST_RATE = 4  # two frames for each step


@dataclass(frozen=True, slots=True)
class Decoded:
    number: int
    time: float
    frame: av.VideoFrame
    pixel_aspect: float
    """A pixel's width over its height. Recorders often store pixels that are not square."""


def decode(file: IO[bytes], found: Faults) -> Iterator[Decoded]:
    """Every undamaged frame, in order. Never skips ahead, since many files land on the wrong frame."""
    if isinstance(file, IOBase) and file.closed:
        raise Unusable(_CLOSED)
    try:
        if isinstance(file, IOBase) and file.seekable():
            file.seek(0)  # an open file may be read twice
        container = av.open(file, "r", container_options=_OPTIONS, options=_DECODER_OPTIONS)
    except (av.FFmpegError, OSError) as error:
        raise Unusable(_NO_VIDEO) from error
    except (ValueError, TypeError) as error:
        raise Unusable(_NOT_OPEN) from error
    with container:
        stream = _moving_picture(container)
        aspect = min(max(float(stream.sample_aspect_ratio or 1), 0.25), 4)
        clock, damage, number = _Clock(stream), _Damage(), 0
        for number, frame in enumerate(_frames(container, stream), 1):
            time = clock.tick(frame)
            if damage.spoils(frame, number, time) or frame is None:
                found.drop(DAMAGED)
            else:
                images.check_size(frame.height, frame.width)
                yield Decoded(number, time, frame, aspect)
    if number == found.dropped.get(DAMAGED, 0):
        raise Unusable(_NO_VIDEO, "it opens, but no frame can be decoded")
    if number == 1:
        raise Unusable(_NO_PICTURE, "it holds one frame")
    if clock.shortest_step > 1 / _LEAST_RATE:
        raise Unusable(_TOO_SLOW, f"found {1 / clock.shortest_step:.2g}")


def check_length(seconds: float) -> None:
    if seconds > _MOST_HOURS * 3600:
        raise Unusable(_TOO_LONG)


def _moving_picture(container: InputContainer) -> av.VideoStream:
    """The largest, where a recorder adds a small one. Cover art counts as a video stream too."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    streams = [stream for stream in container.streams.video if not stream.disposition & stills]
    if not streams:
        if any(each.codec_context and each.codec_context.sample_rate for each in container.streams.audio):
            raise Unusable(_NO_PICTURE, "it holds only sound")
        raise Unusable(_NO_VIDEO, "it holds no frame")
    if not (streams := [stream for stream in streams if stream.codec_context]):
        raise Unusable(_NO_CODEC)
    stream = max(streams, key=lambda each: each.codec_context.width * each.codec_context.height)
    decoder = stream.codec_context
    images.check_size(decoder.height, decoder.width)
    check_length(_stated_length(container, stream) - (container.start_time or 0) / av.time_base)
    decoder.options, decoder.thread_type = {**_DECODER_OPTIONS}, "AUTO"
    return stream


def _frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """None stands for a frame that is lost. A file that is shorter than it says is `Unusable`."""
    reached = 0.0  # by any stream, since sound may outlast the picture
    try:
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream_index == stream.index and packet.size:
                yield from _decoded(stream, packet)
    except av.FFmpegError:
        yield None
    yield from _decoded(stream, None)
    if reached < (stated := _stated_length(container, stream)) - 0.5:
        raise Unusable(_ENDS_EARLY, f"at {reached:.1f} of {stated:.1f} seconds")


def _decoded(stream: av.VideoStream, packet: av.Packet | None) -> Iterator[av.VideoFrame | None]:
    try:
        yield from stream.decode(packet)
    except av.FFmpegError:
        yield None


def _stated_length(container: InputContainer, stream: av.VideoStream) -> float:
    """In seconds, or 0 for the formats whose length FFmpeg can only estimate."""
    kind = container.format.name.split(",")[0]
    if kind == "avi":  # FFmpeg shortens its duration to fit the file
        return stream.frames * float(stream.time_base)
    if kind in ("mov", "matroska", "flv", "asf", "mxf") and container.duration_estimation_method == "stream":
        return (container.duration or 0) / av.time_base
    return 0


class _Damage:
    """A fault smears the frames after it, until a key frame comes or what moves has been drawn anew."""

    def __init__(self) -> None:
        self._start = self._end = self._number = -math.inf

    def spoils(self, frame: av.VideoFrame | None, number: int, time: float) -> bool:
        if frame is None or frame.is_corrupt or frame.decode_error_flags:
            self._start = self._start if time < self._end + _HEALING else time
            self._end, self._number = time + _HEALING, number
        elif frame.key_frame and number > self._number + _HELD_BACK:
            self._end = min(self._end, time)
        # Some recorders make small faults all the time. Their frames are the best that there are.
        return time < min(self._end, self._start + 2 * _HEALING)


class _Clock:
    """Phones vary their rate, so each frame's own stamp counts wherever the stamps make sense."""

    def __init__(self, stream: av.VideoStream) -> None:
        rate = float(stream.guessed_rate or 0)
        self._interval = 1 / (rate if 0 < rate <= 300 else USUAL_RATE)
        self._in_decoding_order = stream.container.format.name == "avi"  # it holds no other stamps
        self._unit = float(stream.time_base)
        self._time, self._offset, self._stamp = -self._interval, math.inf, -math.inf
        self.shortest_step = math.inf

    def tick(self, frame: av.VideoFrame | None) -> float:
        """The frame's time in seconds, which always rises."""
        before = self._time
        ticks = (
            None if frame is None else frame.dts if self._in_decoding_order else frame.best_effort_timestamp
        )
        self._time += self._interval
        if ticks is not None:
            stamp = ticks * self._unit
            if not -1 < stamp + self._offset - self._time < 3600:  # the recorder's clock was set anew
                self._offset = self._time - stamp
            elif stamp - self._stamp > 0.002:  # otherwise they are equal, or came in a burst
                self._time = max(stamp + self._offset, before + 0.002)
            self._stamp = stamp
        if before >= 0:
            self.shortest_step = min(self.shortest_step, self._time - before)
        check_length(self._time)
        return self._time
