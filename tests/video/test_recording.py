import struct
import weakref

import cv2
import numpy as np
import pytest
from video.scenes import Walker, clips, likeness, masks, paint, save

from gaitembed import GaitError
from gaitembed.video.extraction import Extraction
from gaitembed.video.recording import Frame
from gaitembed.walks import faults
from gaitembed.walks.faults import Faults
from gaitembed.walks.preprocessing import Preprocessing


@pytest.fixture(scope="module")
def walker():
    return Walker(masks())


@pytest.fixture(scope="module")
def frames(walker):
    return list(paint([walker], 50))


def patched(video, marker, offset, content):
    """Overwrites bytes that lie `offset` after the last `marker` in the file."""
    data = bytearray(video.read_bytes())
    at = data.rindex(marker) + offset
    data[at : at + len(content)] = content
    video.write_bytes(data)
    return video


def on_its_side(folder, frames):
    video = save(
        folder / "phone.mov", (cv2.rotate(frame, cv2.ROTATE_90_COUNTERCLOCKWISE) for frame in frames)
    )
    return patched(video, b"tkhd", 44, struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0))


def narrow_pixels(folder, frames):
    video = save(folder / "recorder.mp4", (cv2.resize(frame, (240, 240)) for frame in frames))
    return patched(video, b"tkhd", 80, struct.pack(">i", 320 << 16))


def interlaced(folder, frames):
    woven = [frame.copy() for frame in frames]
    for frame, later in zip(woven, frames[1:], strict=False):
        frame[1::2] = later[1::2]
    return save(folder / "recorder.mkv", woven, codec="FFV1")


def photographs(folder, frames):
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"IMG_{number}.jpg"), frame)
    return folder


@pytest.mark.parametrize(
    "saved",
    [
        on_its_side,
        narrow_pixels,
        interlaced,
        photographs,
        pytest.param(lambda at, frames: save(at / "ж [1] %d.AVI", frames, codec="MJPG"), id="odd name"),
        pytest.param(lambda at, f: save(at / "a.mp4", (cv2.resize(i, (1280, 960)) for i in f)), id="large"),
    ],
)
def test_however_it_is_saved_it_gives_the_same_walk(tmp_path, frames, walker, saved):
    (clip,) = clips(saved(tmp_path, frames))
    assert clip.walk.span == pytest.approx((1, 50), abs=1)
    assert likeness(clip, walker) > 0.88


@pytest.mark.parametrize("rate", [12.5, 30, 60])
def test_any_frame_rate_gives_the_same_seconds_of_walking(tmp_path, frames, rate):
    shown = [frames[int(time * 25)] for time in np.arange(0, 2, 1 / rate)]
    (clip,) = clips(save(tmp_path / "walk.mp4", shown, rate))
    assert len(clip.frames) == pytest.approx(50, abs=2)
    assert clip.walk.span == pytest.approx((1, len(shown)), abs=2)


def test_a_video_trimmed_without_encoding_has_not_ended_early(tmp_path, frames):
    video = save(tmp_path / "trimmed.mp4", frames + frames[-1:] * 50)
    (clip,) = clips(patched(video, b"elst", 12, struct.pack(">I", 2000)))  # shows 2,000 of its 4,000 ms
    assert clip.walk.span == (1, 50)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.avi", r"ends early \(at \d.\d of 2.0 s"), ("a.mkv", "ends early"), ("a.mp4", "unfinished")],
)
def test_a_file_cut_short_is_named_as_that(tmp_path, frames, name, cause):
    video = save(tmp_path / name, frames, codec="mp4v" if name == "a.mp4" else "MJPG")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    with pytest.raises(GaitError, match=cause):
        clips(video)


def test_a_missing_codec_is_named_and_nothing_else_is_printed(tmp_path, frames, capfd):
    video = save(tmp_path / "a.avi", frames, codec="MJPG")
    video.write_bytes(video.read_bytes().replace(b"MJPG", b"ZZZZ"))
    with pytest.raises(GaitError, match=r"codec is missing.*ffmpeg -i"):
        clips(video)
    assert capfd.readouterr().err == ""


def test_a_playlist_is_not_followed(tmp_path, frames):
    save(tmp_path / "private.mp4", frames)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(GaitError, match="not a video"):
        clips(tmp_path / "list.mp4")


def test_a_broken_photograph_costs_one_frame(tmp_path, frames, capsys):
    (photographs(tmp_path, frames) / "IMG_26.jpg").write_bytes(b"")
    assert [clip.walk.span for clip in clips(tmp_path)] == [(1, 50)]
    assert "IMG_26.jpg" in capsys.readouterr().err


def test_a_video_past_a_limit_is_refused(tmp_path, frames, monkeypatch):
    slow = save(tmp_path / "slow.avi", frames, codec="MJPG")
    with pytest.raises(GaitError, match=r"limit of 6 hours.*shorter files"):
        clips(patched(slow, b"strh", 28, struct.pack("<II", 500, 1)))  # 500 seconds a frame
    monkeypatch.setattr(faults, "MOST_PIXELS", 320 * 240 - 1)
    with pytest.raises(GaitError, match=r"pixels an image \(found 240 x 320"):
        clips(save(tmp_path / "large.mp4", frames))


def test_only_a_few_seconds_of_frames_are_held(frames):
    alive, counts = weakref.WeakValueDictionary(), []

    def recording():
        for number in range(600):
            alive[number] = image = cv2.resize(frames[number % 50], (160, 120))
            counts.append(len(alive))
            yield Frame(number + 1, number / 25, image)

    assert len(Extraction(Preprocessing()).run(recording(), Faults())) == 12
    assert max(counts) < 8 * 25
