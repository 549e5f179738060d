# Written by argocd-lab snapshot. Run that again in place of editing this file.
format: 1
name: prod
server: https://prod.example.com
kubernetes: '1.34'
unread: []
crds:
  Database.platform.example.com:
  - v1
