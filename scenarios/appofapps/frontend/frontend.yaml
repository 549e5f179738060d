apiVersion: v1
kind: ConfigMap
metadata:
  name: frontend
data:
  needs: backend
