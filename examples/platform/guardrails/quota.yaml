apiVersion: v1
kind: ResourceQuota
metadata:
  name: team
spec:
  hard:
    pods: "10"
    limits.memory: 2Gi
