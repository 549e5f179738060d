"""The backends with a real cluster: kind, and one that exists already."""
