"""The subcommands of argocd-lab: their arguments and their output."""
