apiVersion: batch/v1
kind: Job
metadata:
  name: greet
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: greet
          image: busybox:1.36
          command: [sh, -c, echo hello from the pod]
