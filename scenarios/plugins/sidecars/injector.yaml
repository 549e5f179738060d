apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: injector
spec:
  generate:
    # A real plugin would fetch the password from a vault.
    command: [sh, -c, "sed 's/<password>/made-up-password/' database.yaml"]
