apiVersion: v2
name: token
version: 0.1.0
