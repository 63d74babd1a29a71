"""The files that reports put in output and batch folders."""

REPORT_FILE, INDEX_FILE = "report.html", "index.html"
THUMBNAIL_FILE, RECORDED_FILE = "report-thumbnail.jpg", "report-recorded.mp4"
OWNED = (REPORT_FILE, THUMBNAIL_FILE, RECORDED_FILE)
