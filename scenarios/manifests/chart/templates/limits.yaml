apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
data:
  port: {{ .Values.port | quote }}
