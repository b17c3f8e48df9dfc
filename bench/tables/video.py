"""Video input: what is found in KTH's videos, and at what cost."""

from tables import Table, read

SCENES = {"d1": "outdoors", "d2": "diagonal", "d3": "other clothes", "d4": "indoors"}


def video_kth() -> Table:
    header = ["Scene", "Passes found", "Spurious walks", "Videos that need a pick"]
    return [*header, "Rank-1, plain GEI", "Rank-1, bundled model"], [
        [
            f"`{row['scene']}`, {SCENES[row['scene']]}",
            f"{row['found']} of {row['passes']}",
            f"{row['spurious']} of {row['walks']}",
            f"{row['videos_needing_a_pick']} of {row['people']}",
            row["rank1_gei"] or "enrolled",
            row["rank1_bundled"] or "enrolled",
        ]
        for row in read("video_kth")
    ]


def video_speed() -> Table:
    return ["Picture", "Seconds of video", "Times real time", "Peak memory", "Of that, the walks found"], [
        [
            f"{row['height']}p",
            f"{int(row['seconds']):,}",
            row["times_real_time"],
            f"{row['peak_mb']} MB",
            f"{row['walks_mb']} MB",
        ]
        for row in read("video_speed") + read("video_memory")
    ]
