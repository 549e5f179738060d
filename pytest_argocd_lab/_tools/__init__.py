"""Which programs the lab runs, where they come from, and their cache."""
