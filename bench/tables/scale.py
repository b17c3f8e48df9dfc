"""Large data, and the GPU."""

from tables import Table, read


def scale_reading() -> Table:
    return ["Cores", "A batch", "Read from the disk"], [
        [row["cores"], f"{float(row['read_ms']):.0f} ms", f"{float(row['disk_mb']):.0f} MB"]
        for row in read("scale_reading")
    ]


def scale_training() -> Table:
    header = ["Sequences", "Store", "To the first loss", "A step", "Peak memory", "Cores"]
    return header, [
        [
            f"{int(row['sequences']):,}",
            f"{row['store_gb']} GB",
            f"{float(row['first_loss_ms']) / 1000:.1f} s",
            f"{float(row['step_ms']):.0f} ms",
            f"{int(row['peak_mb']):,} MB",
            row["cores"],
        ]
        for row in read("scale_training")
    ]


def scale_commands() -> Table:
    return ["Work", "Walks", "Time", "For each walk", "Peak memory", "Cores"], [
        [
            row["work"],
            f"{int(row['walks']):,}",
            f"{float(row['ms']) / 1000:.1f} s",
            f"{float(row['ms']) / int(row['walks']):.1f} ms",
            f"{int(row['peak_mb']):,} MB",
            row["cores"],
        ]
        for row in read("scale_commands")
    ]


def gpu() -> Table:
    return ["Work", "Time", "Times quicker", "GPU busy", "Peak GPU memory", "GPU"], [
        [
            row["work"],
            f"{row['ms']} ms",
            row["times_quicker"],
            row["busy_percent"] and f"{row['busy_percent']}%",
            f"{int(row['peak_gpu_mb']):,} MB",
            row["device"],
        ]
        for row in read("gpu")
    ]
