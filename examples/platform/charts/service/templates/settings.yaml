apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "service.metadata" . | nindent 2 }}
data:
  STAGE: {{ .Values.stage }}
  CLUSTER: {{ .Values.cluster }}
