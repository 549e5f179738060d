# Add this to argocd/projects.yaml, with your team's name in place of TEAM.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: TEAM
  namespace: argocd
spec:
  sourceRepos:
    - https://git.example.com/platform/gitops.git
  destinations:
    - server: "*"
      namespace: TEAM
