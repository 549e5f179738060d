"""`argocd-lab grade`: a learner's walkthrough, checked against the cluster and Git."""
