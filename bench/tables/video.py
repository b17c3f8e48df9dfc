"""Video input: what is found in KTH's videos, and at what cost."""

from statistics import mean

from tables import Table, read

RUNS = {
    "video_kth": "`neural`",
    "video_kth_panning": "`neural`, panning and shaking",
    "video_kth_background": "`background`",
}


def video_kth() -> Table:
    header = ["Segmenter", "Passes found", "Other walks", "Videos that need a pick"]
    usual, rows = _ranks(read("video_kth")), []
    for name, label in RUNS.items():
        changes = (f"{rank - base:+.0f}" for rank, base in zip(_ranks(read(name)), usual, strict=True))
        rows.append([label, *_counts(read(name)), *(("", "") if name == "video_kth" else changes)])
    return [*header, "Another scene", "Other clothes"], rows


def _counts(rows: list[dict[str, str]]) -> list[object]:
    found, passes, walks, picks, videos = (
        sum(int(row[column]) for row in rows)
        for column in ("found", "passes", "walks", "videos_needing_a_pick", "people")
    )
    return [f"{found} of {passes}", walks - found, f"{picks} of {videos}"]


def _ranks(rows: list[dict[str, str]]) -> list[float]:
    """Rank-1 in another scene, and in other clothes."""
    pairs = [(row, other["scene"]) for row in rows for other in rows if other is not row]
    return [
        mean(
            float(row[f"against_{other}"])
            for row, other in pairs
            if ("d3" in (row["scene"], other)) == clothes
        )
        for clothes in (False, True)
    ]


def video_speed() -> Table:
    header = ["Segmenter", "Picture", "Seconds of video", "Times real time", "Peak MB"]
    return header, [
        [
            f"`{row['segmenter']}`",
            f"{row['height']}p",
            f"{int(row['seconds']):,}",
            row["times_real_time"],
            row["peak_mb"],
        ]
        for row in read("video_speed") + read("video_memory")
    ]
