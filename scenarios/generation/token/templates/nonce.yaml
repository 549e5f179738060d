apiVersion: v1
kind: ConfigMap
metadata:
  name: nonce
data:
  nonce: {{ randAlphaNum 16 | quote }}
