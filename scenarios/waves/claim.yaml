apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  storageClassName: waves-bound-late
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Mi
