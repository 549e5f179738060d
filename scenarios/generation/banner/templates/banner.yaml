apiVersion: v1
kind: ConfigMap
metadata:
  name: banner
data:
  version: {{ .Chart.Version | quote }}
