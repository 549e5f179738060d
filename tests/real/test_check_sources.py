"""`check` on sources outside the repo: Git, Helm and OCI servers, local copies and plugins."""

import json

import pytest
from samples import application, chart, chart_showing, config_map, obj, repository, text
from servers import PASSWORD, USER, Server

from pytest_argocd_lab._tools import cache, catalog


def check(user, *args, expect=1, **variables):
    done = user.cli("check", *args, "--json", expect=expect, **variables)
    assert PASSWORD not in done.output
    return {app["name"]: app for app in json.loads(done.stdout)["apps"]}


def not_ok(apps):
    return {
        name: str(app["not_judged"] or app["findings"])
        for name, app in apps.items()
        if not app["ok"]
    }


@pytest.fixture
def served(user, tmp_path):
    """A folder with a bare repo, a packaged chart and its index."""
    folder, work = tmp_path / "served", tmp_path / "work"
    user.write(
        {
            f"../work/{k}": v
            for k, v in {"a.yaml": text(config_map()), **chart_showing("web", "", '"a"')}.items()
        }
    )
    user.git("init", "--quiet", "--initial-branch=main", cwd=work)
    user.git("add", ".", cwd=work)
    user.git("commit", "-m", "One", cwd=work)
    user.git("clone", "--bare", work, folder / "other.git")
    helm = catalog.install(catalog.helm_for("3.4.3"), print).program("helm")
    user.run(helm, "package", work / "web", "-d", folder)
    user.run(helm, "repo", "index", folder)
    own = tmp_path / "cache"  # so that no chart comes from an earlier test
    own.mkdir()
    for name in ("tools", "etcd", "canary"):
        (cache.cache_root() / name).mkdir(exist_ok=True)
        (own / name).symlink_to(cache.cache_root() / name)
    user.env["ARGOCD_LAB_CACHE"] = str(own)
    return folder


def chart_app(name, url, version="0.1.0"):
    app = application(name, source={"repoURL": url, "chart": "web", "targetRevision": version})
    del app["spec"]["source"]["path"]
    return app


def apps_on(kind, server):
    wrapper = chart(f"{kind}-wrapper", "", "")
    dependency = {"name": "web", "version": "0.1.0", "repository": f"http://{server.host}/charts"}
    wrapper[f"{kind}-wrapper/Chart.yaml"] += text({"dependencies": [dependency]})
    apps = [
        application(f"{kind}-git", ".", {"repoURL": f"http://{server.host}/other.git"}),
        chart_app(f"{kind}-helm", f"http://{server.host}/charts"),
        chart_app(f"{kind}-oci", f"{server.host}/charts"),
        application(f"{kind}-wrapper"),
    ]
    return wrapper | {f"apps/{kind}.yaml": text(*apps)}


@pytest.mark.nightly
def test_remote_sources_are_read_with_a_login_only_on_request_and_charts_again_offline(
    user, served
):
    public, private = Server(served, False), Server(served, True)
    settings = "".join(
        f'[[credentials]]\nurl = "{url}"\nusername-env = "ROBOT"\npassword-env = "ITS_WORD"\n'
        for url in (f"http://{private.host}", private.host)
    )
    files = apps_on("public", public) | apps_on("private", private)
    ranged = chart_app("range", f"http://{public.host}/charts", "0.x")
    absent = chart_app("absent", f"http://{public.host}/charts", "9.9.9")
    repository(user, files | {"argocd-lab.toml": settings, "apps/more.yaml": text(ranged, absent)})
    user.env |= {"ROBOT": USER, "ITS_WORD": PASSWORD}
    try:
        without = not_ok(check(user))
        assert "9.9.9" in without.pop("absent")
        assert sorted(without) == [f"private-{each}" for each in ("git", "helm", "oci", "wrapper")]
        assert all("asks for a login" in reason for reason in without.values()), without
        assert private.logins == []
        assert list(not_ok(check(user, "--credentials", "--lab-report=page.html"))) == ["absent"]
        assert public.logins == []
    finally:
        public.stop()
        private.stop()
    offline = check(user)
    assert sorted(not_ok(offline)) == ["absent", "private-git", "public-git"]
    assert "that of an earlier run" in str(offline["range"]["not_judged"])
    stored = [user.project / "page.html", *(served.parent / "cache/charts").rglob("*")]
    assert not [
        path for path in stored if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]
    assert list(user.tmp.iterdir()) == []
    assert (
        "ITS_WORD is not set" in user.cli("check", "--credentials", ITS_WORD=None, expect=2).stderr
    )


def test_local_copies_and_plugins(user, served):
    def plugin(name, script):
        generate = {"command": ["sh", "-c", script]}
        return obj(
            "argoproj.io/v1alpha1", "ConfigManagementPlugin", name, spec={"generate": generate}
        )

    def uses(name):
        return application(name, "plugged", {"plugin": {"name": name}})

    plugins = [
        plugin("fill", 'sed "s/@APP@/$ARGOCD_APP_NAME/" a.in'),
        plugin("pries", f"cat {user.project}/plugged/a.in"),
        plugin("lacks", "no-such-tool"),
    ]
    apps = [
        application("git", ".", {"repoURL": "https://git.example.invalid/elsewhere/other.git"}),
        chart_app("helm", "https://charts.example.invalid"),
        application("inside", ".", {"repoURL": "http://gitea.tools.svc:3000/a.git"}),
        *map(uses, ("fill", "pries", "lacks", "unnamed")),
    ]
    settings = '[map]\n"git@git.example.invalid:elsewhere/other" = "../work"\n'
    files = {"plugged/a.in": text(config_map("@APP@")), "plugins.yaml": text(*plugins)}
    repository(user, files | {"apps.yaml": text(*apps), "argocd-lab.toml": settings})
    found = check(
        user,
        f"--map=https://charts.example.invalid={served.parent / 'work'}",
        "--plugin=plugins.yaml",
    )
    failing = not_ok(found)
    assert sorted(failing) == ["inside", "lacks", "pries", "unnamed"]
    assert "ConfigMap/fill" in str(found["fill"]["timeline"])
    assert "No such file" in failing["pries"]
    assert "needs a tool that the lab lacks" in failing["lacks"]
    assert "--plugin FILE" in failing["unnamed"]
    assert "--map URL=DIR" in failing["inside"]
    assert user.processes() == []
