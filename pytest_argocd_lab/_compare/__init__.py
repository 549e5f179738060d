"""Comparing two renders of the same apps: of two commits, or by two versions."""
