apiVersion: v1
kind: ConfigMap
metadata:
  name: store
data:
  role: leaves Git
