apiVersion: v1
kind: ConfigMap
metadata:
  name: never-deleted
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
