apiVersion: v2
name: large
version: 0.1.0
