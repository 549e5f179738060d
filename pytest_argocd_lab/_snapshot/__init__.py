"""`argocd-lab snapshot`: reading what a cluster has and the repo lacks."""
