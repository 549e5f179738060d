apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  annotations:
    argocd.argoproj.io/sync-wave: "0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app: app
  template:
    metadata:
      labels:
        app: app
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: nginx:1.27-alpine
          readinessProbe:
            httpGet:
              path: /
              port: 80
            periodSeconds: 1
