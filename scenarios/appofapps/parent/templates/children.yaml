{{- range $name, $wave := .Values.children }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  namespace: {{ $.Values.argocdNamespace }}
  annotations:
    argocd.argoproj.io/sync-wave: {{ $wave | quote }}
  {{- with $.Values.finalizers }}
  finalizers: {{ toJson . }}
  {{- end }}
spec:
  project: default
  source:
    repoURL: {{ $.Values.repoURL }}
    targetRevision: main
    path: scenarios/appofapps/{{ $name }}
    {{- with $.Values.directory }}
    directory: {{ toJson . }}
    {{- end }}
  destination:
    server: https://kubernetes.default.svc
    namespace: {{ $.Release.Namespace }}
  syncPolicy:
    automated: {}
{{- end }}
