"""Finding, generating and rendering the apps of a tree, and choosing among them."""
