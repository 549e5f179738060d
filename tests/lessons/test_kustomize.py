"""An image override lives in the Application, not in Git.

Synced means "equal to the render", and the render includes the Application's overrides. So an
app can be Synced on an image that no commit mentions.
"""

from lesson_tools import images_of_ready_pods

IMAGE = "/spec/template/spec/containers/0/image"


def test_an_override_runs_an_image_that_no_commit_mentions(lab):
    lab.repo.push("kust")
    app = lab.app("kust/overlays/prod", kustomize={"images": ["nginx=nginx:1.28-alpine"]})
    app.wait_synced()

    assert app.field("Deployment/prod-api", IMAGE) == "nginx:1.28-alpine"
    assert lab.observe("ready pods", images_of_ready_pods(app)) == ["nginx:1.28-alpine"] * 2
    assert app.sync_status == "Synced"
    files = lab.repo.path.glob("kust/**/*.yaml")
    assert [file.name for file in files if "1.28" in file.read_text()] == []


def test_without_the_override_git_decides_the_image(lab):
    lab.repo.push("kust")
    app = lab.app("kust/overlays/prod")
    app.wait_synced()
    assert images_of_ready_pods(app) == ["nginx:1.27-alpine"] * 2, "see kust/base/api.yaml"


def test_the_overlay_gives_the_name_and_the_replicas(lab):
    lab.repo.push("kust")
    base, prod = lab.app("kust/base"), lab.app("kust/overlays/prod")
    base.wait_synced()
    prod.wait_synced()

    assert (base.names("Deployment"), prod.names("Deployment")) == (["api"], ["prod-api"])
    assert base.field("Deployment/api", "/spec/replicas") == 1
    assert prod.field("Deployment/prod-api", "/spec/replicas") == 2
