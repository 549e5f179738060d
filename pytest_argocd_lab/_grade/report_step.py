"""The last step, whose answers follow from all three apps."""

from .._model.objects import dig
from .._util import pointers
from .evidence import FLAG, TEXT, Evidence, compare, require, require_value
from .helm_steps import helm_outcome, helm_releases, value_by_layer
from .kust_steps import IMAGE
from .wave_steps import breaks_the_hook
from .work import Work


def report(files: Evidence, work: Work) -> None:
    texts = dict.fromkeys(
        ("helm_winner", "replicas_winner", "image_source", "replicas_owner"), TEXT
    )
    record = files.record("report.json", **texts, helm_installed=FLAG, hook_blocked_sync=FLAG)
    outcome = helm_outcome(work)
    for key, name, live in (
        ("helm_winner", "greeting", outcome["greeting"]),
        ("replicas_winner", "replicaCount", outcome["replicas"]),
    ):
        layers = value_by_layer(work, name)
        require_value(
            record[key] in layers,
            "report.json",
            record,
            key,
            f"must be one of: {', '.join(layers)}.",
            wanted="the name of a layer",
        )
        require_value(
            layers[record[key]] == str(live),
            "report.json",
            record,
            key,
            f"does not fit the cluster. Compare the live {name} with each place that sets it.",
            wanted=f"the layer that sets {name} to {live}, which is the live value",
        )
    compare("report.json", record, "helm list -n src-helm", helm_installed=helm_releases(work) > 0)
    deployment = work.live("Deployment", "prod-api", "src-kust")
    in_git = work.history(work.app("src-kust")).ever_mentions(
        pointers.value_at(deployment, IMAGE), "kust"
    )
    compare(
        "report.json", record, "git log -p kust", image_source="git" if in_git else "application"
    )
    owner = pointers.manager(deployment, "/spec/replicas")
    compare(
        "report.json",
        record,
        "kubectl get -n src-kust deployment prod-api -o yaml --show-managed-fields",
        replicas_owner=owner,
    )
    app = work.app("src-waves")
    git, went_live = (
        work.history(app),
        [entry["revision"] for entry in dig(app, "status", "history", default=[])],
    )
    broken = [sha for sha in git.commits("waves") if breaks_the_hook(git, sha)]
    require(
        broken,
        "No commit on main broke the hook, so hook_blocked_sync has nothing behind it.",
        wanted="the commit of step 6, which changes the mode and breaks the hook",
        saw="no such commit on main",
    )
    compare(
        "report.json",
        record,
        "argocd app history src-waves",
        hook_blocked_sync=not set(broken) & set(went_live),
    )
