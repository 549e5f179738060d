{{- define "service.metadata" -}}
name: {{ .Release.Name }}
labels:
  app.kubernetes.io/name: {{ .Release.Name }}
  helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  team: {{ .Release.Namespace }}
{{- end }}
