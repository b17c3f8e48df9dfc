import base64
import csv
import json
import re
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from video.files import encode
from video.scenes import BLUE, Walker, masks, paint

import gaitembed
from gaitembed.models import save
from gaitembed.report import search, write_search_report
from gaitembed.report.drawing import GREEN, ORANGE

MARKUP = """</title></td><script>document.body.remove()</script><em id="x">'&amp; 山田"""
FOLDER = '"><em id="x">&lt;'


def text(element):
    return "".join(element.itertext())


def pixels(image):
    png = base64.b64decode(image.get("src").removeprefix("data:image/png;base64,"))
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)


def percent(element):
    return float(re.search(r"[\d.]+", element.get("style"))[0])


def assert_inert(page):
    assert not [element for element in page.iter() if element.tag in ("script", "em", "link", "iframe")]
    assert all(element.get("src", "data:").startswith("data:") for element in page.iter())
    assert not re.search(r"url\(|@import", page.find("head/style").text)


@pytest.fixture
def marked_up(people):
    """A manifest with markup in every name, view and path. Two people have swapped their second walks."""
    rows = [("path", "subject", "view", "sequence")]
    for walk in sorted(people.glob("*/*")):
        person, take = walk.parent.name, walk.name[-1]
        path = shutil.copytree(walk, Path(FOLDER, f"{FOLDER}{person}-{take}"))
        name = {"001": "002", "002": "001"}.get(person, person) if take == "2" else person
        rows.append((path, name + MARKUP, MARKUP, take))
    with Path("walks.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return "walks.csv"


def test_an_evaluation_in_a_browser(marked_up, run, browse):
    scores = json.loads(run("eval", marked_up, "--model", "gei", "--json", "--report", "e.html").stdout)
    page, screenshot = browse("e.html")
    assert_inert(page)
    heat = page.find(".//table[@class='heat']")
    assert [view.text for view in heat.iter("th")] == [None, MARKUP, MARKUP]
    assert heat.find(".//td").get("title") == f"{scores['rank1']['same_view']:.2f}%"
    assert "001" + MARKUP in [cell.text for cell in page.findall(".//table[@class='confusions']//td")]
    colour = list(bytes.fromhex(heat.find(".//td").get("style")[-6:]))
    assert (screenshot == colour).all(-1).sum() > 50_000

    chart = page.find(".//svg[@aria-label='Probes (%) against Rank']")
    grid = sorted({float(line.get("y1")) for line in chart.iter("line")})
    height = (grid[-1] - float(chart.find(".//circle").get("cy"))) / (grid[-1] - grid[0])
    assert 100 * height == pytest.approx(scores["rank1"]["same_view"], abs=0.1)


def test_a_search_in_a_browser(marked_up, new_model, run, browse):
    save(new_model("gei_cnn"), Path(FOLDER, "model"))
    run("index", marked_up, "--out", Path(FOLDER, "g"), "--model", Path(FOLDER, "model"))
    walk = Path(FOLDER, f"{FOLDER}007-1")
    result = json.loads(run("search", Path(FOLDER, "g"), walk, "--json", "--report", "s.html").stdout)
    page, screenshot = browse("s.html")
    assert_inert(page)
    assert "A match is a lead, not proof." in text(page)
    assert [text(part) for part in page.find(".//header")][:2] == ["Match", "007" + MARKUP]
    for figure, match in zip(page.findall(".//figure")[1:], result["matches"], strict=True):
        assert [label.text for label in figure.iter("bdi")] == [match["subject"], MARKUP]
        assert figure.findall(".//p")[-1].get("title") == match["path"]
    assert len(page.findall(".//img[@class='attention']")) == 6

    # Switching the maps off changes the pictures from coloured to grey.
    Path("off.html").write_bytes(Path("s.html").read_bytes().replace(b' checked=""', b""))
    _, plain = browse("off.html")
    changed = (screenshot != plain).any(-1)
    assert changed.sum() > 20_000
    assert np.median(np.ptp(plain[changed], axis=1)) == 0 < np.median(np.ptp(screenshot[changed], axis=1))


def test_a_search_shows_each_walk_and_its_distance_against_the_threshold(people, read):
    walk = people / "007/view090-01"
    with gaitembed.Gallery("g", "gei") as gallery:
        gallery.add(people)
        queries = gallery.embed([walk, gallery.energy(1)[::-1]], keep_energy=True)
        results = gallery.search_embedded(queries, k=3)
        write_search_report("s.html", gallery, queries, results)
        write_search_report("bare.html", gallery, gallery.embed(walk), results[:1])
        model = gallery.model
    assert text(read("bare.html").find(".//figure/div")) == "No image"
    page = read("s.html")
    assert Path("s.html").stat().st_mode & 0o077 == 0
    assert "plain energy images" in text(page)
    assert [text(header[0]) for header in page.iter("header")] == ["Match", "Unknown"]

    figures, result = page.findall(".//figure")[:4], results[0]
    for figure, path in zip(figures, [walk, *(match.path for match in result.matches)], strict=True):
        (image,) = (pixels(image).ravel() for image in figure.iter("img"))
        assert image / np.linalg.norm(image) == pytest.approx(model.embed(path)[0], abs=1e-5)
    lengths = np.array([percent(figure.find(".//div[@class='length']")) for figure in figures[1:]])
    scale = percent(figures[1].find(".//div[@class='threshold']")) / result.threshold
    assert lengths / scale == pytest.approx([match.distance for match in result.matches], abs=0.005)
    assert f"{result.matches[0].distance:.3f} under {result.threshold:.3f}" in text(figures[1])
    assert len(page.findall(".//div[@class='threshold']")) == 2


def test_a_recording_gets_a_timeline_a_block_for_each_person_and_a_video(run, read):
    to_and_fro = [Walker(masks(0, 90, 36)), Walker(masks(0, 270, 36), 52)]
    encode(Path("ann.mp4"), list(paint(to_and_fro, 88)))
    encode(Path("hall.mp4"), list(paint([*to_and_fro, Walker(masks(1, 90, 36), 104, BLUE)], 140)))
    run("index", "ann.mp4", "--subject", "ann", "--out", "g", "--segmenter", "background")
    printed = run("search", "g", "hall.mp4", "--json", "--report", "s.html", "--video", "out.mp4").stdout
    results, page = [json.loads(line) for line in printed.splitlines()], read("s.html")
    assert [(result["track"], result["identity"]) for result in results] == [
        (1, "ann"),
        (1, "ann"),
        (2, None),
    ]
    assert [text(header[1]) for header in page.iter("header")] == ["ann", "Nobody is named"]

    lanes = page.findall(".//div[@class='lane']")
    assert [[bar.get("class") for bar in lane] for lane in lanes] == [["match", "match"], ["unknown"]]
    assert text(page.find(".//div[@class='axis']")[-1]) == "0:06"
    for bar, result in zip((bar for lane in lanes for bar in lane), results, strict=True):
        assert percent(bar) / 100 * 6 == pytest.approx(result["seconds"][0], abs=0.01)
        assert f"Track {result['track']}" in text(page.find(f".//*[@id='{bar.get('href')[1:]}']"))

    with av.open("out.mp4") as file:
        frames = [frame.to_ndarray(format="bgr24").astype(int) for frame in file.decode(video=0)]
    green, orange = (
        [bool((np.abs(frames[at] - colour).max(-1) < 20).sum() > 500) for at in (20, 44, 70, 120)]
        for colour in (GREEN, ORANGE)
    )
    assert (green, orange) == ([True, False, True, False], [False, False, False, True])


def test_a_long_search_says_what_it_leaves_out(people, run, read, monkeypatch):
    monkeypatch.setattr(search, "_MOST_SEARCHES", 2)
    run("index", people / "001/view090-01", "--subject", "ann", "--model", "gei")
    assert (
        len(run("search", "people.gallery", people, "--json", "--report", "s.html").stdout.splitlines()) == 18
    )
    page = read("s.html")
    assert "The first 2 searches are shown" in text(page)
    assert len(list(page.iter("header"))) == 2


@pytest.mark.parametrize("command", ["eval people", "search office.gallery walk"])
def test_a_report_replaces_only_a_page(command, run):
    Path("office.gallery").write_text("precious")
    assert "not replaced" in run(*command.split(), "--report", "office.gallery", fails=True).stderr
    assert Path("office.gallery").read_text() == "precious"
