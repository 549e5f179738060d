apiVersion: v2
name: hooked
version: 0.1.0
