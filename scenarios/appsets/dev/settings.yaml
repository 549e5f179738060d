apiVersion: v1
kind: ConfigMap
metadata:
  name: dev
data:
  env: dev
