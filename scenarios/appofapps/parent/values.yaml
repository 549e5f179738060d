repoURL: ""
argocdNamespace: argocd
finalizers: []
directory: {}
# Each is a folder beside this chart, with its wave.
children:
  backend: 0
  frontend: 1
