apiVersion: v2
name: nulls
version: 0.1.0
