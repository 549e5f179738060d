apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: services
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
      name: "{{ .path.basename }}-{{ .stage }}"
    spec:
      project: "{{ .path.basename }}"
      source:
        repoURL: https://git.example.com/platform/gitops.git
        targetRevision: main
        path: charts/service
        helm:
          releaseName: "{{ .path.basename }}"
          valueFiles:
            - "/{{ .path.path }}/{{ .path.filename }}"
      destination:
        name: "{{ .cluster }}"
        namespace: "{{ .path.basename }}"
      syncPolicy:
        automated:
          prune: true
