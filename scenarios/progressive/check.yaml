apiVersion: batch/v1
kind: Job
metadata:
  name: check
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: busybox:1.36
          command: [sh, -c, exit $EXIT_CODE]
          # The pod waits until a test creates this ConfigMap, which says how the Job ends.
          envFrom:
            - configMapRef:
                name: outcome
