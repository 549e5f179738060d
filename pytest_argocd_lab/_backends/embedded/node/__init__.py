"""The simulated node: the only part of the lab that is not the real program."""
