replicaCount: 1
greeting: chart-default
