"""All that is known of a tree before any sync. It needs no controller."""

from collections.abc import Collection
from dataclasses import dataclass

from .._client.command_lab import CommandLab
from .._model.findings import Statement
from .._model.inventory import Inventory
from .._model.keys import AppKey, Instance
from .._model.pipeline import Rendered, Tree
from .._model.request import Request
from .._repo.app_projects import projects_of, rivals
from .._repo.render_inputs import Inputs
from .._repo.source_files import Files
from .._sources.serving import Sources
from .._sync import projects
from .._sync.projects import Permissions
from .search import Search

Destination = tuple[Instance, str]  # one cluster of one Argo CD


@dataclass(frozen=True)
class Plan:
    tree: Tree
    files: Files
    inputs: Inputs
    inventory: Inventory
    permissions: dict[Instance, Permissions]
    chosen: Collection[AppKey]  # the apps to sync

    @property
    def apps(self) -> list[Rendered]:
        return list(self.inventory.apps.values())

    @property
    def destinations(self) -> list[Destination]:
        return list(dict.fromkeys(_destination(e) for e in self.apps if e.app.key in self.chosen))

    def apps_for(self, place: Destination) -> list[Rendered]:
        return [e for e in self.apps if _destination(e) == place and e.app.key in self.chosen]

    def statements(self, key: AppKey) -> list[Statement]:
        return [
            *self.inventory.statements.get(("Application", key), ()),
            *self.permissions[key.instance].statements.get(key, ()),
        ]


def prepare(tree: Tree, lab: CommandLab, sources: Sources, request: Request) -> Plan:
    """Finds and renders the apps, and asks what their projects permit."""
    lab.install(request.applied, request.sources.logins)
    lab.await_server()
    search = Search(lab, sources, tree, request).run()
    return plan_of(search, search.inventory.apps.keys(), lab, request)


def plan_of(search: Search, chosen: Collection[AppKey], lab: CommandLab, request: Request) -> Plan:
    tree, inventory, decided = search.tree, search.inventory, {}
    for instance in dict.fromkeys(key.instance for key in inventory.apps):
        own = [each for key, each in inventory.apps.items() if key.instance == instance]
        given = projects_of(instance, own, tree, request.applied, inventory.objects)
        own = [each for each in own if each.app.key in chosen]
        decided[instance] = projects.decide(lab, own, given)
        for each in own:
            inventory.statements["Application", each.app.key] += rivals(each.app, given, tree)
    return Plan(tree, search.files, search.inputs, inventory, decided, chosen)


def _destination(rendered: Rendered) -> Destination:
    return rendered.app.key.instance, rendered.app.cluster
