"""The HTTP proxy that is the only way out of the lab's network."""
