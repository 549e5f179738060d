apiVersion: v1
kind: ConfigMap
metadata:
  name: prod
data:
  env: prod
