"""How several sources make one app.

Each source with a path is rendered, and the results are put together. A source with a `ref` also
lends its files to the others, always from the root of its repo.
"""

VALUES = "scenarios/multisource/config/values.yaml"
FIRST, SECOND = "scenarios/multisource/first", "scenarios/multisource/second"
FOLLOWS_EDITS = {"self_heal": True}  # without it, 3.1 does not sync for an edit of `sources`


def source(repo, revision="main", **fields):
    return {"repoURL": repo.url, "targetRevision": revision, **fields}


def chart_with(repo, values_file):
    return source(repo, path="charts/web", helm={"valueFiles": [values_file]})


def test_a_values_file_of_a_ref_is_relative_to_the_root_of_its_repo_whatever_its_path(lab):
    lab.repo.push("charts/web", VALUES, FIRST)
    ref = source(lab.repo, ref="values", path=FIRST)
    from_its_path = chart_with(lab.repo, "$values/../config/values.yaml")
    app = lab.app("web", spec={"sources": [from_its_path, ref]})
    assert "config/values.yaml" in app.wait_failed()
    assert app.conditions == ["ComparisonError"]

    app.update({"sources": [chart_with(lab.repo, f"$values/{VALUES}"), ref]})
    app.wait_synced()
    greeting = app.field(f"ConfigMap/{app.name}-greeting", "/data/greeting")
    assert lab.observe("greeting", greeting) == "from-the-second-source"


def test_a_ref_that_has_a_path_is_rendered_too(lab):
    config = lab.new_repo()
    config.push(VALUES, FIRST)
    lab.repo.push("charts/web")
    chart = chart_with(lab.repo, f"$values/{VALUES}")
    app = lab.app("web", spec={"sources": [chart, source(config, ref="values")]}, **FOLLOWS_EDITS)
    app.wait_synced()
    assert app.names("ConfigMap", "settings") == []

    app.update({"sources": [chart, source(config, ref="values", path=FIRST)]})
    app.wait_synced()
    assert app.names("ConfigMap", "settings") == ["settings"]


def test_of_two_sources_that_give_one_resource_the_last_wins_with_a_warning(lab):
    lab.repo.push(FIRST, SECOND)
    first, second = source(lab.repo, path=FIRST), source(lab.repo, path=SECOND)
    app = lab.app("both", spec={"sources": [first, second]}, **FOLLOWS_EDITS)
    app.wait_synced()
    assert app.field("ConfigMap/settings", "/data/from") == "second"
    assert lab.observe("conditions", app.conditions) == ["RepeatedResourceWarning"]

    app.update({"sources": [second, first]})
    app.wait_synced()
    assert app.field("ConfigMap/settings", "/data/from") == "first"


def test_a_chart_and_its_values_from_one_repo_at_two_revisions_are_refused(lab):
    lab.repo.push("charts/web", VALUES)
    lab.repo.tag("v1")
    lab.repo.commit({"README.md": "Now main is past v1.\n"})
    chart = chart_with(lab.repo, f"$values/{VALUES}")
    app = lab.app("web", spec={"sources": [chart, source(lab.repo, "v1", ref="values")]})
    assert "cannot reference a different revision of the same repository" in app.wait_failed()
    assert lab.observe("conditions", app.conditions) == ["ComparisonError"]

    app.update({"sources": [chart, source(lab.repo, ref="values")]})
    app.wait_synced()
