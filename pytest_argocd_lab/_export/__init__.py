"""`argocd-lab render`: the manifests of every app, for other tools to judge."""
