"""`argocd-lab learn`."""

import sys
from argparse import Namespace
from difflib import get_close_matches

from .._model.errors import LabError
from .._model.lesson_list import LESSONS
from .lessons import content_root


def learn(arguments: Namespace) -> int:
    if not arguments.lesson:
        for name, topic in LESSONS.items():
            print(f"{name:<12} {topic}")
        print(
            "\nShow one with `argocd-lab learn NAME`, and run it with `argocd-lab lessons -m NAME`."
        )
        return 0
    name = arguments.lesson.strip().lower()
    if name not in LESSONS:
        guess = "".join(f" Did you mean {one}?" for one in get_close_matches(name, LESSONS, 1))
        raise LabError(f"There is no lesson {name!r}.{guess} `argocd-lab learn` lists them.")
    page = "walkthrough.md" if name == "walkthrough" else f"lessons/{name}.md"
    text = (content_root() / "docs" / page).read_text(encoding="utf-8")
    _show(text) if sys.stdout.isatty() else print(text, end="")
    return 0


def _show(page: str) -> None:
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.syntax import Syntax

    console = Console()
    for number, part in enumerate(page.split("```")):
        if number % 2:  # neither indented nor wrapped, so that it can be pasted
            language, _, code = part.partition("\n")
            syntax = Syntax(code, language, theme="ansi_dark")
            console.print(syntax.highlight(code), soft_wrap=True)
        else:
            console.print(Markdown(part), "")
