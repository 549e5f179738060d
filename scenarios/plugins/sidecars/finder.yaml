apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: finder
spec:
  discover:
    fileName: ./*.env
  generate:
    command:
      - sh
      - -c
      - |
        cat <<END
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: settings
        data:
          rendered-by: finder
        END
