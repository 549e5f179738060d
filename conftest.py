"""The lessons' one fixture. Their few helpers are in lesson_tools."""

import pytest

pytest.register_assert_rewrite("lesson_tools", "restricted")


@pytest.fixture
def restricted_cluster(lab):
    """The lab's cluster once more, under a service account that may only read."""
    from restricted import RestrictedCluster

    return RestrictedCluster(lab)
