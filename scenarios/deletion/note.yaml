apiVersion: v1
kind: ConfigMap
metadata:
  name: note
data:
  text: made by Argo CD
