"""One page that shows a result to someone who has no GIS."""

from geoship.report.page import check_report, write_report

__all__ = ["check_report", "write_report"]
