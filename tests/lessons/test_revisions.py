"""What a targetRevision follows.

A name is looked up again at every refresh, whether it is HEAD, a branch or a tag. Only a commit's
SHA can never come to mean something else.
"""

import pytest

PATH = "scenarios/revisions"
SECOND_RELEASE = {f"{PATH}/release.yaml": ("one", "two")}


def synced_app_at(lab, revision):
    app = lab.app(PATH, spec={"source": {"targetRevision": revision}})
    app.wait_synced()
    return app


def release_once_synced(app):
    app.wait_synced()
    return app.field("ConfigMap/release", "/data/number")


def test_head_and_a_branch_follow_new_commits_and_a_tag_and_a_sha_do_not(lab):
    sha = lab.repo.push(PATH)
    lab.repo.tag("v1")
    revisions = {"HEAD": "HEAD", "branch": "main", "tag": "v1", "SHA": sha}
    apps = {kind: synced_app_at(lab, revision) for kind, revision in revisions.items()}

    lab.repo.replace(SECOND_RELEASE)
    seen = {kind: release_once_synced(app) for kind, app in apps.items()}
    lab.observe("after a new commit", seen)
    assert seen == {"HEAD": "two", "branch": "two", "tag": "one", "SHA": "one"}


def test_a_branch_follows_only_its_own_commits(lab):
    lab.repo.push(PATH)
    lab.repo.branch("next")
    on_main, on_next = synced_app_at(lab, "main"), synced_app_at(lab, "next")

    lab.repo.replace(SECOND_RELEASE, branch="next")
    assert (release_once_synced(on_main), release_once_synced(on_next)) == ("one", "two")


@pytest.mark.myth("A tag pins a revision.")
def test_a_moved_tag_is_followed(lab):
    sha = lab.repo.push(PATH)
    lab.repo.tag("v1")
    on_tag, on_sha = synced_app_at(lab, "v1"), synced_app_at(lab, sha)

    lab.repo.replace(SECOND_RELEASE)
    lab.repo.tag("v1")
    assert lab.observe("on the moved tag", release_once_synced(on_tag)) == "two"
    assert release_once_synced(on_sha) == "one"
