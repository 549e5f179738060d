import pytest

pytest.register_assert_rewrite("lesson_tools", "restricted")
