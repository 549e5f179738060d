"""`argocd-lab upgrade`: what another Argo CD or Kubernetes does to the same repo."""
