apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
data:
  keys: {{ keys .Values.limits | sortAlpha | join " " | quote }}
