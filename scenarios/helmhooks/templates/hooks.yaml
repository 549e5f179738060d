apiVersion: v1
kind: ConfigMap
metadata:
  name: on-install
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-weight: "2"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: on-upgrade
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "1"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: on-test
  annotations:
    helm.sh/hook: test
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: on-rollback
  annotations:
    helm.sh/hook: pre-rollback
