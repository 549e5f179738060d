"""What argocd-cmd-params-cm does in a pod: it sets variables of Argo CD's programs."""

from ..._model.settings import Settings
from ..._tools import manifests
from .programs import Programs


def variables_of(program: str, settings: Settings, programs: Programs) -> dict[str, str]:
    """Return the variables that production's parameters give a program, by upstream's manifest."""
    if not (settings.argocd_params and programs.manifest):
        return {}
    names = manifests.parameter_variables(programs.manifest, program)
    return {names[key]: value for key, value in settings.argocd_params.items() if key in names}
