"""What a test may need beyond Argo CD itself. Each backend says which of these it lacks."""

SIMULATED_NODE = "simulated-node"
REAL_PODS = "real-pods"
UPSTREAM_WORKLOADS = "upstream-workloads"
DEFAULT_TRACKING = "default-tracking"
LESSON_SETTINGS = "lesson-settings"
ARGOCD_CLI = "argocd-cli"
ARGOCD_SERVER = "argocd-server"
PLUGINS = "plugins"

ALL = (
    SIMULATED_NODE,
    REAL_PODS,
    UPSTREAM_WORKLOADS,
    DEFAULT_TRACKING,
    LESSON_SETTINGS,
    ARGOCD_CLI,
    ARGOCD_SERVER,
    PLUGINS,
)
