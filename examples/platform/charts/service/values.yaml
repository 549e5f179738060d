stage: staging
cluster: in-cluster
image: registry.example.com/service:0.1.0
replicas: 3
memory: 128Mi
