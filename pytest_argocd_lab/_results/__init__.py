"""The results of runs and checks: stored as JSON, and shown as a table or a page."""
