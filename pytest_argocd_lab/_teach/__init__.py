"""The lessons as teaching material: their commands by hand, and the test of their tests."""
