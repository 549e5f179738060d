apiVersion: v1
kind: ConfigMap
metadata:
  name: never-pruned
  annotations:
    argocd.argoproj.io/sync-options: Prune=false
