"""Reading the user's repo: its files, its history, its settings, and what production has."""
