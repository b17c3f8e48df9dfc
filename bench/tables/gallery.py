"""How often a search names members and strangers."""

from tables import Table, read

# A row's data, gallery and number enrolled in the results, and its words in the docs.
Cases = dict[tuple[str, str, int], str]
HEADLINE: Cases = {
    ("CASIA-A", "Same view", 9): "From the enrolled view (CASIA-A)",
    ("CASIA-A", "A view 45 degrees away", 9): "From 45° away (CASIA-A)",
    ("CASIA-C", "Another pace or a bag", 10): "At another pace, or with a bag (CASIA-C)",
    ("KTH", "`d1` enrolled, `d2` and `d4` searched", 10): "In another scene (KTH)",
    ("KTH", "Other clothes", 3): "In other clothes (KTH)",
}
FURTHER: Cases = {
    ("CASIA-A", "Same view", 1): "Same view (CASIA-A)",
    ("CASIA-A", "Same view, one walk each", 9): "Same view, with one walk enrolled and not two",
    ("CASIA-A", "Mixed, 3 from the query's view", 9): "Only three enrolled from the probe's view",
    ("KTH", "Same scene", 3): "Same scene (KTH)",
    ("CASIA-C", "Before fine-tuning", 10): "Before fine-tuning (CASIA-C)",
    ("CASIA-C", "After fine-tuning on the enrolled walks", 10): "After fine-tuning on the enrolled walks",
    ("KTH", "Before fine-tuning", 3): "Before fine-tuning (KTH, any scene)",
    ("KTH", "After fine-tuning on the enrolled walks", 3): "After fine-tuning on the enrolled walks",
    ("Simulated", "Same view, one walk each", 10_000): "Simulated people, same view",
}


def _rates(cases: Cases) -> Table:
    def share(row: dict[str, str], who: str) -> str:
        return f"{row[f'{who}s_named']}% of {int(row[f'{who}_searches']):,}"

    rows = {(row["data"], row["gallery"], int(row["enrolled"])): row for row in read("unknown")}
    header = ["Search", "People enrolled", "Named rightly", "Named wrongly", "Strangers named"]
    return [*header, "Strangers, at worst"], [
        [
            *(label, f"{case[2]:,}", share(rows[case], "member"), f"{rows[case]['members_misnamed']}%"),
            *(share(rows[case], "stranger"), f"{rows[case]['in_the_worst_part']}%"),
        ]
        for case, label in cases.items()
    ]


def headline_named() -> Table:
    return _rates(HEADLINE)


def names_given() -> Table:
    return _rates(FURTHER)
