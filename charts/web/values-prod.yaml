replicaCount: 2
greeting: from-values-file
