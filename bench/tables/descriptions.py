"""What descriptions add to a search."""

from tables import Table, read


def descriptions_added() -> Table:
    columns = {
        "members_first": "Ranked first",
        "members_named": "Named",
        "in_the_worst_case": "Strangers named, at worst",
    }
    return ["Descriptions", *columns.values()], [
        [row["descriptions"], *(f"{row[key]}%" for key in columns)] for row in read("descriptions")
    ]
