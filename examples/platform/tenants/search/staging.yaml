stage: staging
cluster: in-cluster
image: registry.example.com/search:0.12.0
replicas: 1
