apiVersion: v1
kind: ConfigMap
metadata:
  name: facts
data:
  mode: blue
  isInstall: {{ .Release.IsInstall | quote }}
  revision: {{ .Release.Revision | quote }}
  lookup: {{ lookup "v1" "Namespace" "" "default" | empty | ternary "nothing" "found" }}
