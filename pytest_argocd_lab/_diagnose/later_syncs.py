"""What passes the first sync, and goes wrong afterwards."""

from collections.abc import Iterator

from .._model import application
from .._model.findings import Finding, Stage, Statement
from .._model.fixes import Fix
from .._model.keys import ResourceKey
from .._model.objects import dig
from .._model.observed import Observed
from . import deletion
from .loss_findings import about_loss


def about(observed: Observed) -> Iterator[Statement]:
    namespace = application.destination_namespace(observed.app)
    for obj in observed.manifests:
        key = ResourceKey.of(obj, observed.cluster, namespace)
        if loss := deletion.loss_on_each_sync(key, obj, observed.manifests):
            yield about_loss(loss, observed.app)
        seconds = dig(obj, "spec", "ttlSecondsAfterFinished")
        if (
            key.qualified_kind == "Job.batch"
            and seconds is not None
            and not application.is_hook(obj)
        ):
            message = (
                f"Its ttlSecondsAfterFinished removes it {seconds} s after it ends. The app is "
                "then OutOfSync, and the next sync runs the Job again."
            )
            yield Finding(
                Stage.DRIFT, key, message, Fix.JOB_AS_HOOK, ("spec", "ttlSecondsAfterFinished")
            )
