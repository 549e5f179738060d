# Written by argocd-lab snapshot. Run that again in place of editing this file.
format: 1
objects:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: own-registry
  spec:
    policyName: own-registry
    validationActions:
    - Deny
