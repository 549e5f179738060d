apiVersion: v1
kind: ConfigMap
metadata:
  name: large
data:
  filler: {{ repeat (mul .Values.kibibytes 1024 | int) "x" }}
