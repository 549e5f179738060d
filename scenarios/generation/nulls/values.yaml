limits:
  cpu: null
  memory: 64Mi
