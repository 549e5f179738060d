# An Application with two common mistakes, for `argocd-lab check` and `explain` to find.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/gitops.git
    targetRevision: main
    path: charts/web
    helm:
      valueFiles: [values-prod.yaml]
      values: |
        greeting: hello
      valuesObject:
        replicaCount: 3
  destination:
    server: https://kubernetes.default.svc
    namespace: web
  syncPolicy:
    syncOptions: [CreateNamespace=true]
  ignoreDifferences:
    - kind: Deployment
      jsonPointers: [/spec/replicas]
