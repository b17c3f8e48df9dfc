"""Pages that show why: each is one HTML file, with no script and nothing to fetch."""

from gaitembed.report.evaluation import write_evaluation_report
from gaitembed.report.search import write_search_report

__all__ = ["write_evaluation_report", "write_search_report"]
