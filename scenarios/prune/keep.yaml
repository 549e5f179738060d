apiVersion: v1
kind: ConfigMap
metadata:
  name: keep
data:
  role: stays in Git
