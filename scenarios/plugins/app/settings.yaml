apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  rendered-by: nothing
