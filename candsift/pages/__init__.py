"""Self-contained HTML pages, shared by the reports and the review page."""
