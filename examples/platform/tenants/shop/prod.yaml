stage: prod
cluster: prod
image: registry.example.com/shop:1.8.2
