"""What a targetRevision follows.

A name is looked up again at every refresh, whether it is HEAD, a branch or a tag. Only a commit's
SHA can never come to mean something else.
"""

import pytest
from lesson_tools import data, edit

pytestmark = pytest.mark.revisions

PATH = "scenarios/revisions"


def app_at(lab, revision):
    app = lab.app(PATH, spec={"source": {"targetRevision": revision}})
    app.wait_synced()
    return app


def number(app):
    app.wait_synced()
    return data(app, "release")["number"]


def second_release(lab, **options):
    return lab.repo.commit(edit(lab.repo, f"{PATH}/release.yaml", "one", "two"), **options)


def test_head_and_a_branch_follow_new_commits_and_a_tag_and_a_sha_do_not(lab):
    sha = lab.repo.push(PATH)
    lab.repo.tag("v1")
    revisions = {"HEAD": "HEAD", "branch": "main", "tag": "v1", "SHA": sha}
    apps = {kind: app_at(lab, revision) for kind, revision in revisions.items()}

    second_release(lab)
    seen = lab.observe("after a new commit", {kind: number(app) for kind, app in apps.items()})
    assert seen == {"HEAD": "two", "branch": "two", "tag": "one", "SHA": "one"}


def test_a_branch_follows_only_its_own_commits(lab):
    lab.repo.push(PATH)
    lab.repo.branch("next")
    on_main, on_next = app_at(lab, "main"), app_at(lab, "next")

    second_release(lab, branch="next")
    assert (number(on_main), number(on_next)) == ("one", "two")


@pytest.mark.myth("A tag pins a revision.")
def test_a_moved_tag_is_followed(lab):
    sha = lab.repo.push(PATH)
    lab.repo.tag("v1")
    on_tag, on_sha = app_at(lab, "v1"), app_at(lab, sha)

    lab.repo.tag("v1", second_release(lab))
    assert lab.observe("on the moved tag", number(on_tag)) == "two"
    assert number(on_sha) == "one"
