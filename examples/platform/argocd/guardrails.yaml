apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: guardrails
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: https://git.example.com/platform/gitops.git
        revision: main
        files:
          - path: tenants/*/*.yaml
  template:
    metadata:
      name: "guardrails-{{ .path.basename }}-{{ .stage }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform/gitops.git
        targetRevision: main
        path: guardrails
      destination:
        name: "{{ .cluster }}"
        namespace: "{{ .path.basename }}"
      syncPolicy:
        automated:
          prune: true
        syncOptions:
          - CreateNamespace=true
