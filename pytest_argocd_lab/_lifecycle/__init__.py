"""Starting, finding and removing labs."""
