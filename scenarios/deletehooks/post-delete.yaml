apiVersion: batch/v1
kind: Job
metadata:
  name: cleanup
  annotations:
    argocd.argoproj.io/hook: PostDelete
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: cleanup
          image: busybox:1.36
          command: [sh, -c, exit $EXIT_CODE]
          # The pod waits until a test creates this ConfigMap, which says how the Job ends.
          envFrom:
            - configMapRef:
                name: outcome
