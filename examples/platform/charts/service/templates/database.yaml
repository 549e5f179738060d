# The clusters have this CRD, and the repo does not.
apiVersion: platform.example.com/v1
kind: Database
metadata:
  {{- include "service.metadata" . | nindent 2 }}
spec:
  engine: postgres
