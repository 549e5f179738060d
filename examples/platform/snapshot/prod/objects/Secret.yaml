# Written by argocd-lab snapshot. Run that again in place of editing this file.
format: 1
objects:
- apiVersion: v1
  kind: Secret
  metadata:
    name: mail
    namespace: search
  keys:
  - api-key
- apiVersion: v1
  kind: Secret
  metadata:
    name: mail
    namespace: shop
  keys:
  - api-key
