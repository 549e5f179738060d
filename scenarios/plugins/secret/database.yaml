apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  password: <password>
