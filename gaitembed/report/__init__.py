"""Output that shows why: pages with no script and nothing to fetch, a video, and previews."""

from gaitembed.report.evaluation import write_evaluation_report
from gaitembed.report.search import write_search_report
from gaitembed.report.video import write_search_video

__all__ = ["write_evaluation_report", "write_search_report", "write_search_video"]
