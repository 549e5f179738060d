"""What an Application did and why, from what Argo CD and the cluster report."""
