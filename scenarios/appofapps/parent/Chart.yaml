apiVersion: v2
name: parent
version: 0.1.0
