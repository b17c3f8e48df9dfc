import io
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition
from video.files import add_sound, encode, patched
from video.scenes import Walker, masks, paint, scene

from gaitembed.video.decoding import DAMAGED
from gaitembed.video.recording import frames_of
from gaitembed.walks import faults
from gaitembed.walks.faults import Faults, Unusable


@pytest.fixture(scope="module")
def frames():
    return list(paint([Walker(masks())], 50))


def read(footage, found=None, **options):
    if hasattr(footage, "is_dir"):
        footage = sorted(map(str, footage.iterdir())) if footage.is_dir() else [str(footage)]
    return list(frames_of(footage, found or Faults(), **options))


def difference(image, original):
    """In grey levels, at the worst place. Moving the walker by one frame gives over 50."""
    expected = original[2:-2, 2:-2]
    if image.shape != expected.shape:
        image = cv2.resize(image, expected.shape[1::-1], interpolation=cv2.INTER_AREA)
    return np.abs(cv2.blur(image.astype(np.float32) - expected, (7, 7)).mean(2)).max()


def cuts(footage):
    return [frame.number for frame in read(footage) if frame.cut]


def rgb(frames):
    return [frame[..., ::-1] for frame in frames]


def tagged(degrees, mirrored):
    def save(folder, frames):
        stored = [np.rot90(frame[:, ::-1] if mirrored else frame, -degrees // 90) for frame in frames]
        return encode(folder / "a.mov", stored, adjust=lambda s: s.set_display_rotation(degrees, mirrored))

    return pytest.param(save, id=f"turned by {degrees}{', mirrored' * mirrored}")


def narrow_pixels(folder, frames):
    def adjust(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    return encode(folder / "a.mp4", [cv2.resize(frame, (240, 240)) for frame in frames], adjust=adjust)


def interlaced(folder, frames):
    woven = [frame.copy() for frame in frames]
    for frame, later in zip(woven, frames[1:], strict=False):
        frame[1::2] = later[1::2]
    return encode(folder / "a.mkv", woven, "ffv1", pixels="yuv444p")


def hdr(folder, frames):
    def adjust(stream):
        stream.codec_context.color_trc = 16

    power = (203 / 10_000 * (np.arange(256) / 255) ** 2.4) ** 0.1593017578125
    curve = 255 * ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    stored = [cv2.LUT(frame, curve.round().astype(np.uint8)) for frame in frames]
    return encode(folder / "a.mp4", stored, "libx265", pixels="yuv420p10le", adjust=adjust)


def photographs(folder, frames):
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"IMG_{number:02}.jpg"), frame)
    return folder


def saved_as(name, codec, **options):
    return pytest.param(lambda folder, frames: encode(folder / name, frames, codec, **options), id=name)


@pytest.mark.parametrize(
    "saved",
    [
        *(tagged(*tag) for tag in [(90, False), (180, False), (-90, False), (0, True), (90, True)]),
        narrow_pixels,
        interlaced,
        hdr,
        photographs,
        saved_as("ж [1] %d.AVI", "libx264"),
        saved_as("raw.h264", "libx264"),
        saved_as("raw.dav", "libx265", format="hevc"),
        saved_as("raw.mjpeg", "mjpeg", pixels="yuvj420p"),
        saved_as("a.gif", "gif", pixels="rgb8"),
        saved_as("av1.mkv", "libsvtav1"),
        saved_as("a.ts", "mpeg2video"),
        saved_as("a.wmv", "wmv2"),
        saved_as("a.flv", "flv"),
        saved_as("longer sound.mp4", "libx264", sound=5),
        saved_as("longer sound.mkv", "libx264", sound=5),
        pytest.param(
            lambda at, frames: io.BytesIO(encode(at / "a.mp4", frames).read_bytes()), id="open file"
        ),
        pytest.param(lambda _, frames: np.array(rgb(frames)), id="array"),
        pytest.param(lambda _, frames: iter(rgb(frames)), id="iterator"),
    ],
)
def test_however_it_is_saved_it_gives_the_same_frames(tmp_path, frames, saved):
    got = read(saved(tmp_path, frames[:25]))
    assert [(frame.number, frame.cut) for frame in got] == [(number, False) for number in range(1, 26)]
    assert [frame.time for frame in got] == pytest.approx(np.arange(25) / 25, abs=0.002)
    assert got[12].image.shape == (236, 316, 3)
    assert difference(got[12].image, frames[12]) < 25


def test_an_open_file_can_be_read_again(tmp_path, frames):
    with encode(tmp_path / "a.ts", frames[:5]).open("rb") as file:
        assert len(read(file)) == len(read(file)) == 5


def test_a_recorder_that_is_faulty_throughout_is_still_read(tmp_path, frames):
    video, found = encode(tmp_path / "a.avi", frames + frames, "mpeg4"), Faults()
    assert len(read(damaged(video, range(0, 100, 5)), found)) == pytest.approx(50, abs=5)


def test_a_large_video_is_reduced(tmp_path, frames):
    got = read(encode(tmp_path / "a.mp4", [cv2.resize(frame, (1920, 1080)) for frame in frames[:2]]))
    assert (got[0].image.shape, got[0].scale) == ((536, 956, 3), 2)


@pytest.mark.parametrize(("rate", "stride"), [(12.5, 1), (30, 1), (60, 2), (120, 3)])
def test_a_high_frame_rate_is_thinned(tmp_path, frames, rate, stride):
    expected = np.arange(0, 12, stride)
    for got in read(encode(tmp_path / "a.mp4", frames[:12], rate=rate)), read(frames[:12], frame_rate=rate):
        assert [frame.number - 1 for frame in got] == list(expected)
        assert [frame.time for frame in got] == pytest.approx(expected / rate)


def test_repeated_frames_are_dropped_but_a_still_scene_is_not(tmp_path, frames):
    tripled = [frame for frame in frames[:30:3] for _ in range(3)]
    got = read(encode(tmp_path / "a.mp4", [scene()] * 9 + tripled))
    assert [frame.number for frame in got] == [*range(1, 10), *range(10, 40, 3)]


STEADY = np.arange(12) * 40


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        pytest.param(np.cumsum([0, 33, 66, 100] * 3), np.cumsum([0, 33, 66, 100] * 3), id="variable"),
        pytest.param(STEADY + 90_000, STEADY, id="late start"),
        pytest.param(STEADY + 10**7 * (STEADY > 200), STEADY, id="clock set anew"),
        pytest.param(STEADY // 120 * 120 + np.arange(12) % 3, STEADY, id="bursts"),
    ],
)
def test_time_follows_the_stamps_that_make_sense(tmp_path, frames, stamps, expected):
    stamps, expected = np.unique(stamps), np.unique(expected)
    video = encode(tmp_path / "a.mkv", frames[: len(stamps)], "ffv1", stamps=stamps)
    assert [1000 * frame.time for frame in read(video)] == pytest.approx(expected, abs=1)


def test_time_runs_on_where_two_files_were_joined(tmp_path, frames):
    video = encode(tmp_path / "a.ts", frames)
    with_sound = encode(tmp_path / "b.ts", frames, sound=2)
    video.write_bytes(video.read_bytes() + with_sound.read_bytes())
    got = read(video)
    assert (len(got), got[-1].time) == pytest.approx((100, 99 / 25))


def test_a_pause_in_the_recording_is_a_cut(tmp_path, frames):
    video = encode(tmp_path / "a.mkv", frames[:12], "ffv1", stamps=STEADY + 5000 * (STEADY > 200))
    assert [(frame.number, frame.time) for frame in read(video) if frame.cut] == [(7, pytest.approx(5.24))]


def test_edits_are_cuts_but_a_pan_and_a_change_of_light_are_not(frames):
    other = [cv2.flip(scene(ground=(40, 90, 40)), 0)] * 10
    card = [cv2.putText(np.zeros_like(frames[0]), "Title", (100, 120), 0, 1, (255, 255, 255))] * 10
    assert cuts(card + frames[:10] + other) == [11, 21]
    faded = [(frames[0] * light).astype(np.uint8) for light in np.abs(np.linspace(-1, 1, 21))]
    assert cuts(faded) == [11, 12]
    assert cuts(frames[:10] + [frame // 2 for frame in frames[10:20]]) == []
    assert cuts([np.roll(frame, 12 * place, 1) for place, frame in enumerate(frames)]) == []


@pytest.mark.parametrize("bars", ["black", "white", "blurred"])
@pytest.mark.parametrize("size", [(428, 240), (320, 568)], ids=["at the sides", "above and below"])
def test_bars_are_cropped(tmp_path, frames, bars, size):
    def framed(frame):
        canvas = cv2.GaussianBlur(cv2.resize(frame, size), (0, 0), 8)
        if bars != "blurred":
            canvas[:] = 255 * (bars == "white")
        top, left = (size[1] - 240) // 2, (size[0] - 320) // 2
        canvas[top : top + 240, left : left + 320] = frame
        return canvas

    got = read(encode(tmp_path / "a.mp4", [framed(frame) for frame in frames[:15]]))
    assert not any(frame.cut for frame in got)
    assert got[-1].image.shape[:2] == pytest.approx((234, 314), abs=2)


def test_black_is_cropped_from_any_side(frames):
    padded = [np.pad(frame, ((0, 30), (10, 100), (0, 0))) for frame in frames[:10]]
    assert read(padded)[-1].image.shape[:2] == pytest.approx((235, 314), abs=2)


def test_a_video_of_masks_has_no_bars():
    close = [cv2.resize(mask[40:200, 120:200], (120, 240)) for mask in masks(view=0, frames=25)]
    assert {frame.image.shape for frame in read(close)} == {(236, 116, 3)}


def test_a_plain_wall_and_floor_are_no_bars():
    room = np.full((240, 320, 3), 150, np.uint8)
    room[:30], room[-30:] = 120, 90
    assert read([room])[0].image.shape == (236, 316, 3)


def damaged(video, places):
    with av.open(video) as file:
        middles = [packet.pos + packet.size // 2 for packet in file.demux() if packet.size]
    data = bytearray(video.read_bytes())
    for place in places:
        data[middles[place] : middles[place] + 200] = bytes(200)
    video.write_bytes(data)
    return video


def test_damage_costs_the_frames_up_to_the_next_key_frame(tmp_path, frames):
    video, found = damaged(encode(tmp_path / "a.mp4", frames), [21]), Faults()
    got = read(video, found)
    assert 0 < found.dropped[DAMAGED] == 50 - len(got) <= 12
    assert max(difference(frame.image, frames[frame.number - 1]) for frame in got) < 25


def test_a_video_trimmed_without_encoding_has_not_ended_early(tmp_path, frames):
    video = encode(tmp_path / "trimmed.mp4", frames + frames, "mpeg4")
    assert len(read(patched(video, b"elst", 12, struct.pack(">I", 2000)))) == 50  # of its 4,000 ms


def cut_short(name, **options):
    def save(folder, frames):
        video = encode(folder / name, frames, "mjpeg", pixels="yuvj420p", options=options)
        video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
        return video

    return save


def unknown_codec(folder, frames):
    video = encode(folder / "a.avi", frames[:5], "mpeg4")
    video.write_bytes(video.read_bytes().replace(b"FMP4", b"ZZZZ").replace(b"\0\0\1", b"\1\1\1"))
    return video


def song(folder, frames):
    def adjust(stream):
        stream.disposition = Disposition.attached_pic

    return encode(folder / "a.mp4", frames[:1], "mjpeg", pixels="yuvj420p", adjust=adjust, sound=1)


def sound(folder, _):
    with av.open(folder / "a.mp4", "w") as file:
        add_sound(file, 1)
    return folder / "a.mp4"


def playlist(text):
    def save(folder, frames):
        (folder / "list.mp4").write_text(text.format(encode(folder / "private.ts", frames[:5])))
        return folder / "list.mp4"

    return save


def empty(folder, _):
    (folder / "a.mp4").touch()
    return folder / "a.mp4"


def day_long(folder, frames):
    return patched(encode(folder / "a.avi", frames, "mpeg4"), b"strh", 28, struct.pack("<II", 2000, 1))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (cut_short("a.avi"), r"ends early.*at \d.\d of 2.0 s"),
        (cut_short("a.mkv"), r"ends early.*at \d.\d of 2.0 s"),
        (cut_short("a.mp4", movflags="faststart"), r"ends early.*at \d.\d of 2.0 s"),
        (cut_short("a.mp4"), "unfinished"),
        (unknown_codec, "codec is missing"),
        (song, "only sound"),
        (sound, "only sound"),
        (playlist("ffconcat version 1.0\nfile private.ts\n"), "playlist"),
        (playlist("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"), "playlist"),
        (day_long, "limit of 6 hours"),
        (lambda at, frames: encode(at / "a.mkv", frames[:2], stamps=[0, 10**8]), "limit of 6 hours"),
        (lambda at, frames: encode(at / "a.mp4", frames[:1]), "one frame"),
        (lambda at, frames: encode(at / "a.mp4", frames[:9], rate=2), "too few frames a second.*found 2"),
        (lambda at, frames: encode(at / "a.mp4", [frame[:16] for frame in frames]), "too small"),
        (lambda *_: io.StringIO("text"), "bytes cannot be read"),
        (empty, "not a video"),
        (lambda at, _: at / "missing.mp4", "not a file"),
        (lambda _, frames: [frames[0] / 255], "not an RGB frame.*float64"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_true_cause(tmp_path, frames, capfd, saved, cause):
    footage = saved(tmp_path, frames)
    with pytest.raises(Unusable, match=cause):
        read(footage)
    assert capfd.readouterr().err == ""


def test_a_picture_past_the_limit_is_refused(tmp_path, frames, monkeypatch):
    monkeypatch.setattr(faults, "MOST_PIXELS", 320 * 240 - 1)
    with pytest.raises(Unusable, match="found 240 x 320"):
        read(encode(tmp_path / "a.mp4", frames[:2]))


def test_a_broken_photograph_costs_one_frame(tmp_path, frames):
    (photographs(tmp_path, frames[:12]) / "IMG_06.jpg").write_bytes(b"")
    found = Faults()
    assert [frame.number for frame in read(tmp_path, found)] == [*range(1, 6), *range(7, 13)]
    assert found.undecodable == [str(tmp_path / "IMG_06.jpg")]
