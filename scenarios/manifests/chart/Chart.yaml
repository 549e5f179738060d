apiVersion: v2
name: limits
version: 0.1.0
