"""The lab against upstream's manifests, which ARGOCD_LAB_MANIFESTS provides."""

import os
from copy import deepcopy
from pathlib import Path

import pytest
from samples import application, obj

from pytest_argocd_lab import eventually
from pytest_argocd_lab._backends.cluster import gitd, install, upstream
from pytest_argocd_lab._backends.embedded import crds, programs
from pytest_argocd_lab._backends.embedded.control_plane import ControlPlane
from pytest_argocd_lab._backends.embedded.supervisor import Supervisor
from pytest_argocd_lab._model.objects import merge_patch
from pytest_argocd_lab._model.settings import Settings
from pytest_argocd_lab._state.folder import LabFolder
from pytest_argocd_lab._state.shared_options import make_settings
from pytest_argocd_lab._tools import manifests
from pytest_argocd_lab._util.kube import ApiError, Kube

FOLDER = os.environ.get("ARGOCD_LAB_MANIFESTS")
VERSIONS = sorted(path.name[1:] for path in Path(FOLDER).glob("v*")) if FOLDER else ["none"]
pytestmark = pytest.mark.skipif(not FOLDER, reason="ARGOCD_LAB_MANIFESTS is not set")

GOOD = [
    {},
    {
        "source": {
            "helm": {
                "valuesObject": {"any": [{"thing": 1}]},
                "parameters": [{"name": "a", "value": "1"}],
            }
        }
    },
    {
        "source": {
            "kustomize": {"replicas": [{"name": "a", "count": 2}, {"name": "b", "count": "2"}]}
        }
    },
    {"source": None, "sources": [{"repoURL": "x", "ref": "values"}]},
    {"syncPolicy": {"retry": {"limit": -1, "backoff": {"duration": "5s", "factor": 2}}}},
    {"ignoreDifferences": [{"kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]},
]
BAD = [
    {"project": None},
    {"destination": None},
    {"source": {"repoURL": None}},
    {"source": {"targetRevision": 1.0}},
    {"source": {"helm": {"parameters": [{"name": "a", "value": 1}]}}},
    {"source": {"helm": {"values": {"a": 1}}}},
    {"source": {"helm": {"valuesObject": "a: 1"}}},
    {"source": {"helm": {"valuesFiles": ["a.yaml"]}}},
    {"source": {"kustomize": {"images": "nginx"}}},
    {"source": {"kustomize": {"replicas": [{"name": "a"}]}}},
    {"syncPolicy": {"automated": True}},
    {"syncPolicy": {"selfHeal": True}},
    {"syncPolicy": {"retry": {"limit": "5"}}},
    {"ignoreDifferences": [{"group": "apps"}]},
]
BY_VERSION = [
    {"syncPolicy": {"retry": {"refresh": True}}},
    {"syncPolicy": {"automated": {"enabled": False}}},
    {"source": {"helm": {"skipTests": True}}},
    {"source": {"tagPrefix": "a"}},
]


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    """A real API server with nothing in it."""
    folder = LabFolder(tmp_path_factory.mktemp("bare"))
    settings = make_settings("embedded", None, None, sandbox=False)
    folder.write_request(settings, None)
    plane = ControlPlane(Supervisor(folder), programs.gather(settings, print))
    plane.start_api()
    try:
        kube = Kube(folder.kubeconfig)
        eventually(kube.is_ready)
        yield kube
    finally:
        plane.stop()


def definitions(version):
    theirs = [
        each for each in manifests.provided(version) if each["kind"] == "CustomResourceDefinition"
    ]
    return [
        {each["spec"]["names"]["kind"]: each for each in side}
        for side in (crds.compact(version), theirs)
    ]


def essence(schema):
    """A schema without its prose."""
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: essence(value)
        for key, value in schema.items()
        if not (key == "description" and isinstance(value, str))
    }
    return kept | ({"required": sorted(kept["required"])} if "required" in kept else {})


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", ["Application", "AppProject"])
def test_our_schema_of_the_spec_is_upstreams(version, kind):
    ours, theirs = (
        side[kind]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for side in definitions(version)
    )
    assert essence(ours["properties"]["spec"]) == essence(theirs["properties"]["spec"])


@pytest.mark.parametrize("version", VERSIONS)
def test_our_crd_and_upstreams_accept_and_reject_the_same_applications(kube, version):
    def verdicts(side, definition):
        group = f"{side}-{version.replace('.', '-')}.argocd-lab.test"
        kube.create(
            merge_patch(
                definition,
                {"metadata": {"name": f"applications.{group}"}, "spec": {"group": group}},
            )
        )
        eventually(lambda: kube.serves(f"Application.{group}"))
        for patch in GOOD + BAD + BY_VERSION:
            app = merge_patch(
                application("a"),
                {
                    "apiVersion": f"{group}/v1alpha1",
                    "metadata": {"namespace": "default"},
                    "spec": patch,
                },
            )
            try:
                yield bool(kube.apply(app, dryRun="All"))
            except ApiError:
                yield False

    ours, theirs = (
        list(verdicts(name, side["Application"]))
        for name, side in zip(("ours", "theirs"), definitions(version), strict=True)
    )
    assert ours == theirs
    assert ours[: -len(BY_VERSION)] == [True] * len(GOOD) + [False] * len(BAD)


def test_the_install_step_handles_the_3_5_1_manifest(kube):
    """Only the objects: no pod runs here, so this says nothing of Argo CD 3.5.1 itself."""
    original = manifests.provided("3.5.1")
    if not original:
        pytest.skip("ARGOCD_LAB_MANIFESTS has no v3.5.1")
    labels = {"argocd-lab/id": "test"}
    objects = upstream.prepare(original, Settings(), labels)
    controller = next(each for each in objects if each["kind"] == "StatefulSet")
    assert upstream.controller_image(controller) == "quay.io/argoproj/argocd:v3.5.1"
    kube.apply(deepcopy(objects[0]))
    kube.apply(
        merge_patch(obj("v1", "Secret", "argocd-redis"), {"metadata": {"namespace": "argocd"}})
    )

    install.apply_in_order(
        kube, gitd.objects(upstream.controller_image(controller), labels) + objects, "argocd"
    )
    assert all(kube.live(each)["metadata"]["labels"]["argocd-lab/id"] == "test" for each in objects)
    env = kube.live(controller)["spec"]["template"]["spec"]["containers"][0]["env"]
    replaced = "ARGOCD_APPLICATION_CONTROLLER_OPERATION_PROCESSORS"
    assert [each for each in env if each["name"] == replaced] == [{"name": replaced, "value": "25"}]
    [wave_delay] = [each for each in env if each["name"] == "ARGOCD_SYNC_WAVE_DELAY"]
    assert "value" not in wave_delay

    stock = upstream.prepare(original, Settings(timing="stock"), {})
    specs = [
        [each["spec"] for each in side if each["kind"] in ("StatefulSet", "Deployment")]
        for side in (stock, original)
    ]
    assert specs[0] == specs[1]
