"""The video of a search and the preview, drawn from outlines that the tests state."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from video.files import encode

from gaitembed import GaitError
from gaitembed.report import drawing, write_search_video
from gaitembed.report.preview import Previews
from gaitembed.video.extraction import Extracted, Outline
from gaitembed.walks import quality
from gaitembed.walks.faults import Unusable
from gaitembed.walks.table import Clip, Recording, Table, Track, Walk

FRAMES = 20
MASKS = np.random.default_rng(0).integers(0, 255, (12, 64, 44), np.uint8)


def box(track, left_out=""):
    """40 x 100 pixels, at 80 pixels for each track."""
    corners = np.array([[0, 100], [40, 100], [40, 200], [0, 200]], np.int32) + [80 * track, 0]
    return Outline(track, [corners.astype(np.int32)[:, None]], left_out)


@pytest.fixture
def recording():
    """Grey, and a little lighter in each frame. It is 320 x 240 without its rim."""
    frames = [np.full((244, 324, 3), 20 + 10 * place, np.uint8) for place in range(FRAMES)]
    return Recording(str(encode(Path("lobby.mp4").absolute(), frames, rate=10)))


@pytest.fixture
def extracted():
    walks = [Walk("", span=(5, 16), track=Track(track, 3, 0.4, 1.5)) for track in (1, 2)]
    outlines = {number: [box(0, "no person"), box(1), box(2), box(3, "standing")] for number in range(5, 17)}
    return Extracted([Clip.from_frames(walk, MASKS) for walk in walks], 3, FRAMES, outlines=outlines)


def results(recording, name="alice"):
    return [
        SimpleNamespace(query=recording.path, track=1, identity=name, verdict="match"),
        SimpleNamespace(query=recording.path, track=2, identity=None, verdict="unknown"),
        SimpleNamespace(query="other.mp4", track=3, identity="bob", verdict="match"),
    ]


def share(image, colour):
    return np.mean(np.abs(image.astype(int) - colour).max(-1) < 30)


def test_the_video_outlines_each_person_in_their_verdicts_colour(recording, extracted):
    write_search_video("out.mp4", [(recording, extracted)] * 2, results(recording))
    assert Path("out.mp4").stat().st_mode & 0o077 == 0
    with av.open("out.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        frames = list(file.decode(video=0))
    assert [frame.time for frame in frames[:FRAMES]] == pytest.approx(np.arange(FRAMES) / 10)
    assert len(frames) == 2 * FRAMES
    before, during = (frames[number - 1].to_ndarray(format="bgr24") for number in (4, 5))
    assert int(during[9, 9, 0]) - int(before[9, 9, 0]) == pytest.approx(10, abs=3)
    for track, colour in enumerate([(58,) * 3, drawing.GREEN, drawing.ORANGE, drawing.GREY]):
        left_edge = np.s_[320:580, 3 * 80 * track + 1]
        assert share(during[left_edge], colour) > 0.9
        assert share(before[left_edge], (48,) * 3) == 1


def test_a_video_replaces_only_one_of_its_kind(recording, extracted):
    for _ in range(2):
        write_search_video("out.mp4", [(recording, extracted)], results(recording))
    Path("holiday.mp4").write_bytes(original := Path(recording.path).read_bytes())
    for precious in "holiday.mp4", recording.path:
        with pytest.raises(GaitError, match="not replaced"):
            write_search_video(precious, [(recording, extracted)], results(recording))
        assert Path(precious).read_bytes() == original
    with pytest.raises(GaitError, match="no video"):
        write_search_video("new.mp4", [], [])


def test_a_name_is_legible_with_or_without_a_font(monkeypatch):
    names = ["山田", "田山", "Иван", "Пётр"]
    assert len({drawing.label(name, 20).tobytes() for name in names}) == 4
    monkeypatch.setattr(drawing, "_FONTS", ())
    np.testing.assert_array_equal(drawing.label("Иван 山", 21), drawing.label("Ivan Shan", 21))


def preview(recording, extracted):
    Previews(Table("folders", Path(), (recording,)), Path("look"))(recording, extracted)
    return Path("look/lobby.mp4-preview")


def test_a_preview_has_a_row_and_the_masks_of_each_walk(recording, extracted):
    folder = preview(recording, extracted)
    assert folder.stat().st_mode & 0o077 == 0
    written = sorted((folder / "track-2/frames-5-16").iterdir())
    np.testing.assert_array_equal([cv2.imread(str(file), 0) for file in written], MASKS)
    sheet = cv2.imread(str(folder / "sheet-1.png"))
    assert len(sheet) == 2 * 128
    first, last = sheet[64, [2 * 88 + 44, 7 * 88 + 44], 0]
    assert (first, last) == pytest.approx((69, 169), abs=5)  # frames 6 and 16


def test_a_preview_of_nothing_shows_why_and_removes_only_its_own_files(recording, extracted):
    folder = preview(recording, extracted)
    for name in "notes.txt", "track-1/frames-5-16/best.png":
        (folder / name).write_text("mine")
    outlines = {7: [box(1, quality.LEGS_HIDDEN)]}
    preview(recording, Extracted([], 1, FRAMES, Counter(), Unusable(quality.LEGS_HIDDEN), outlines))
    kept = {file.name for file in folder.rglob("*")}
    assert kept == {"overview.png", "notes.txt", "track-1", "frames-5-16", "best.png"}
    overview = cv2.imread(str(folder / "overview.png"))
    reason = drawing.label(f"1: {quality.LEGS_HIDDEN}", 12, drawing.ORANGE)
    assert cv2.matchTemplate(overview, reason, cv2.TM_SQDIFF_NORMED).min() < 1e-4
