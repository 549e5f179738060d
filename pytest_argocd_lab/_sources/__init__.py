"""What the lab serves for each URL and revision that an app reads."""
