apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: greeter
spec:
  version: v2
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
          rendered-by: greeter v2
        END
