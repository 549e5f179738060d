# Written by argocd-lab snapshot. Run that again in place of editing this file.
format: 1
objects:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: kube-apiserver-legacy-service-account-token-tracking
    namespace: kube-system
  keys:
  - since
