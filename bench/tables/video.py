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
    return [*header, "Rank-1, other scene", "Rank-1, other clothes"], [
        [label, *_summary(read(name))] for name, label in RUNS.items()
    ]


def _summary(rows: list[dict[str, str]]) -> list[object]:
    found, passes, walks, picks, videos = (
        sum(int(row[column]) for row in rows)
        for column in ("found", "passes", "walks", "videos_needing_a_pick", "people")
    )
    pairs = [(row, other["scene"]) for row in rows for other in rows if other is not row]
    ranks = [
        mean(
            float(row[f"against_{other}"])
            for row, other in pairs
            if ("d3" in (row["scene"], other)) == clothes
        )
        for clothes in (False, True)
    ]
    return [f"{found} of {passes}", walks - found, f"{picks} of {videos}", *map(round, ranks)]


def video_speed() -> Table:
    header = ["Segmenter", "Picture", "Seconds of video", "Times real time", "Peak memory"]
    return [*header, "Of that, the walks found"], [
        [
            f"`{row['segmenter']}`",
            f"{row['height']}p",
            f"{int(row['seconds']):,}",
            row["times_real_time"],
            f"{row['peak_mb']} MB",
            f"{row['walks_mb']} MB",
        ]
        for row in read("video_speed") + read("video_memory")
    ]
