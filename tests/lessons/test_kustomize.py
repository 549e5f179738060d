"""An image override lives in the Application, not in Git.

Synced means "equal to the render", and the render includes the Application's overrides. So an
app can be Synced on an image that no commit mentions.
"""

import pytest
from lesson_tools import ready_images, replicas, sync_status, synced

pytestmark = pytest.mark.kustomize


def test_an_override_runs_an_image_that_no_commit_mentions(lab):
    lab.repo.push("kust")
    app = lab.app("kust/overlays/prod", kustomize={"images": ["nginx=nginx:1.28-alpine"]})
    app.wait_synced()

    assert replicas(app, "prod-api") == 2, "see replicas in kust/overlays/prod/kustomization.yaml"
    assert lab.observe("ready pods", ready_images(app)) == ["nginx:1.28-alpine"] * 2
    assert sync_status(app) == "Synced"
    mentions = [
        path.name for path in lab.repo.path.glob("kust/**/*.yaml") if "1.28" in path.read_text()
    ]
    assert mentions == []


def test_without_the_override_git_decides_the_image(lab):
    lab.repo.push("kust")
    app = lab.app("kust/overlays/prod")
    app.wait_synced()

    assert replicas(app, "prod-api") == 2, "see replicas in kust/overlays/prod/kustomization.yaml"
    assert ready_images(app) == ["nginx:1.27-alpine"] * 2, "see kust/base/api.yaml"


def test_the_overlay_gives_the_name_and_the_replicas(lab):
    base = synced(lab, "kust/base")
    assert replicas(base, "api") == 1, "see kust/base/api.yaml"
    assert base.get("Deployment", "prod-api") is None
