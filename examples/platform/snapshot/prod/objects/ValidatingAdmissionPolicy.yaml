# Written by argocd-lab snapshot. Run that again in place of editing this file.
format: 1
objects:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: own-registry
  spec:
    matchConstraints:
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - operations:
        - CREATE
        - UPDATE
        apiGroups:
        - apps
        apiVersions:
        - v1
        resources:
        - deployments
        scope: '*'
      matchPolicy: Equivalent
    validations:
    - expression: object.spec.template.spec.containers.all(c, c.image.startsWith('registry.example.com/'))
      message: Images must come from registry.example.com.
    failurePolicy: Fail
