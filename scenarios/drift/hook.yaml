apiVersion: v1
kind: ConfigMap
metadata:
  # Each run of this hook leaves one more ConfigMap, so runs can be counted.
  generateName: hook-run-
  annotations:
    argocd.argoproj.io/hook: PreSync
