apiVersion: v1
kind: ConfigMap
metadata:
  name: release
data:
  number: one
