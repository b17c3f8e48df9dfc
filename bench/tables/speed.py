"""What bench/speed.py measured."""

from tables import Table, read

FRAMES = {
    "indexed": "`Gallery.add`, from the PNG files",
    "simulated": "Simulating and aligning 128 people",
}
PEOPLE = {"enrolled": "Other walks of enrolled people", "strangers": "Walks of people who are not enrolled"}


def cpu_speed() -> Table:
    return ["Work", "Time", "Peak MB", "Baseline", "Its time", "Its peak MB"], [
        [
            row["work"],
            _duration(float(row["seconds"])),
            f"{int(row['peak_mb']):,}",
            row["baseline"],
            _duration(float(row["baseline_seconds"])),
            f"{int(row['baseline_peak_mb']):,}",
        ]
        for row in read("speed")
    ]


def headline_speed() -> Table:
    return ["Work", "Beside", "Times quicker"], [
        [row["work"], row["baseline"], f"{float(row['value']):.0f}"]
        for row in read("speed")
        if row["baseline"] in ("GaitSet", "GaitBase", "FAISS flat")
    ]


def cpu_frame_rates() -> Table:
    return ["Work", "Frames a second"], [
        [FRAMES[row["work"]], f"{int(row['frames_a_second']):,}"] for row in read("speed_frames")
    ]


def bfloat16_moves() -> Table:
    header = ["Real walks", "Mean move", "Largest move", "Distance to the nearest other walk"]
    return header, [
        [row["walks"], row["mean_move"], row["largest_move"], row["nearest_walk"]]
        for row in read("precision")
    ]


def same_top_match() -> Table:
    return ["Queries", "How many", "The same nearest walk"], [
        [PEOPLE[row["people"]], f"{int(row['queries']):,}", f"{row['same']}%"]
        for row in read("speed_top_match")
    ]


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
