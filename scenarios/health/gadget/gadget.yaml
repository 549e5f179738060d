# The lab's argocd-cm has a health script for this group. It reads spec.state.health.
apiVersion: scripted.argocd-lab.test/v1
kind: Gadget
metadata:
  name: gadget
spec:
  state:
    health: Healthy
