"""What the platform team asks of every app."""


def deployments(apps):
    return [(app, obj) for app in apps for obj in app.resources if obj["kind"] == "Deployment"]


def test_every_prod_deployment_has_limits(rendered_apps):
    for app, deployment in deployments(app for app in rendered_apps if app.cluster == "prod"):
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            assert container.get("resources", {}).get("limits"), f"{app.name} has no limits"


def test_every_image_has_a_fixed_tag(rendered_apps):
    for app, deployment in deployments(rendered_apps):
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            tag = container["image"].rpartition("/")[2].partition(":")[2]
            assert tag not in ("", "latest"), f"{app.name} runs {container['image']}"


def test_every_workload_is_in_its_teams_project(rendered_apps):
    for app, deployment in deployments(rendered_apps):
        assert app.project == deployment["metadata"]["namespace"], f"{app.name} is in {app.project}"
