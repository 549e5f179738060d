"""Syncing apps to a destination, and observing what happens."""
