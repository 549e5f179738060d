apiVersion: v2
name: banner
version: 1.0.0
