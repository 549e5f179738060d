apiVersion: v1
kind: Pod
metadata:
  name: store
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: store
      image: nginx:1.27-alpine
      volumeMounts:
        - name: data
          mountPath: /data
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data
