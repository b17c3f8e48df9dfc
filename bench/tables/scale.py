"""Large data."""

from tables import Table, read


def scale_reading() -> Table:
    return ["Readers", "A batch, ms", "At first, while walks are checked", "Read from the disk, MB"], [
        [row["cores"], *(f"{float(row[name]):.0f}" for name in ("read_ms", "first_read_ms", "disk_mb"))]
        for row in read("scale_reading")
    ]


def scale_training() -> Table:
    return ["Walks", "Store, GB", "Seconds to start", "A step, ms", "Peak MB"], [
        [
            f"{int(row['sequences']):,}",
            row["store_gb"],
            f"{float(row['first_loss_ms']) / 1000:.1f}",
            f"{float(row['step_ms']):.0f}",
            f"{int(row['peak_mb']):,}",
        ]
        for row in read("scale_training")
    ]


def scale_commands() -> Table:
    rows = read("scale_commands")
    most = max(int(row["walks"]) for row in rows)
    return [f"On {most:,} walks", "Seconds", "Peak MB"], [
        [row["work"], f"{float(row['ms']) / 1000:.1f}", f"{int(row['peak_mb']):,}"]
        for row in rows
        if int(row["walks"]) == most
    ]
