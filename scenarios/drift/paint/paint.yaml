apiVersion: v1
kind: ConfigMap
metadata:
  name: paint
data:
  colour: blue
