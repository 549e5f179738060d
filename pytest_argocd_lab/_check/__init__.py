"""`argocd-lab check`: the user's own Applications, synced for real on a copy of their repo."""
