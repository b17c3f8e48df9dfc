"""How often a search names members and strangers."""

from tables import Table, read


def names_given() -> Table:
    def counted(row: dict[str, str], who: str) -> str:
        return f"{row[f'{who}s_named']}% of {int(row[f'{who}_searches']):,}"

    header = ["People", "Gallery and query", "Enrolled", "Members named", "Misnamed", "Strangers named"]
    return [*header, "At worst"], [
        [
            row["data"],
            row["gallery"],
            f"{int(row['enrolled']):,}",
            counted(row, "member"),
            f"{row['members_misnamed']}%",
            counted(row, "stranger"),
            f"{row['in_the_worst_part']}%",
        ]
        for row in read("unknown")
    ]
