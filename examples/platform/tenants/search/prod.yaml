stage: prod
cluster: prod
image: registry.example.com/search:0.12.0
replicas: 2
