apiVersion: v2
name: umbrella
version: 0.1.0
dependencies:
  - name: banner
    version: ^1.0.0
    # The lesson puts the address of the lab's Helm repository here.
    repository: https://charts.invalid
