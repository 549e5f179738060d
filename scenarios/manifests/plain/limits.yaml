apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
data:
  port: "8080"
