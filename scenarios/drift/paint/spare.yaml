apiVersion: v1
kind: ConfigMap
metadata:
  name: spare
data:
  note: nothing needs this
