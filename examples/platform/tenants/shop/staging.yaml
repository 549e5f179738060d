stage: staging
cluster: in-cluster
image: registry.example.com/shop:1.8.2
replicas: 1
