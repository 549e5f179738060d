apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: greeter
spec:
  version: v1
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
          rendered-by: greeter v1
          parameter: "$PARAM_COLOR"
          with-prefix: "$ARGOCD_ENV_GREETING"
          without-prefix: "$GREETING"
        END
