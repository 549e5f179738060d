"""`argocd-lab lessons`."""

from argparse import Namespace
from pathlib import Path

from .._teach.pytest_call import pytest_arguments
from .._tools.cache import cache_root


def content_root() -> Path:
    """A wheel carries the lessons and their content, and a checkout has them beside the package."""
    package = Path(__file__).parents[1]
    return package / "_lessons" if (package / "_lessons").is_dir() else package.parent


def lessons(arguments: Namespace) -> int:
    if arguments.mutate:
        return _mutate(arguments.for_pytest)
    import pytest

    root = content_root()
    cache = f"--override-ini=cache_dir={cache_root() / 'pytest'}"
    return min(int(pytest.main([*pytest_arguments(root), cache, "-ra", *arguments.for_pytest])), 2)


def _mutate(for_pytest: list[str]) -> int:
    from .._teach.mutate import try_mutations

    witnesses = {}
    for mutation, test in try_mutations(content_root(), for_pytest):
        print(f"{mutation}: {f'noticed by {test}' if test else 'NOT NOTICED'}", flush=True)
        witnesses[mutation] = test
    unnoticed = [mutation for mutation, test in witnesses.items() if not test]
    print(f"\n{len(unnoticed)} of {len(witnesses)} changes went unnoticed", *unnoticed, sep="\n  ")
    return int(bool(unnoticed))
