"""The command line."""

import argparse
from pathlib import Path

from .._model.settings import Settings
from .._state.shared_options import OPTION_HELP, backend_name, make_settings
from . import repo_flags

_CLUSTER_OPTIONS = {
    "--kubeconfig": ("FILE", "where to read --lab-context from; it is never changed"),
    "--cluster-name": (
        "NAME",
        "the kind cluster's name; one that exists is used and never deleted",
    ),
    "--kind-image": ("IMAGE", "the node image of a new kind cluster"),
}


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="argocd-lab", description="Ask a real Argo CD what it will do."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, module: str, text: str, lab: tuple[str, ...] = (), json: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(module=module)
        for flag in lab:
            metavar, help_text = {**OPTION_HELP, **_CLUSTER_OPTIONS}[flag]
            if metavar:
                sub.add_argument(flag, metavar=metavar, help=help_text)
            else:
                sub.add_argument(flag, action="store_true", help=help_text)
        if json:
            sub.add_argument(
                "--json", action="store_true", help="print only JSON on standard output"
            )
        return sub

    of_a_lab = (*OPTION_HELP, *_CLUSTER_OPTIONS)
    of_a_check = (*OPTION_HELP, "--kind-image")
    lessons = command("lessons", "lessons", "run the lessons; further arguments go to pytest")
    lessons.add_argument(
        "--mutate", action="store_true", help="list the changes to their content that go unnoticed"
    )
    _add_built_in(lessons)
    learn = command("learn", "learn", "list the lessons, or show one")
    learn.add_argument("lesson", nargs="?", metavar="LESSON")
    _matrix(
        command(
            "matrix",
            "matrix",
            "run the lessons on several versions; arguments after -- go to pytest",
            tuple(flag for flag in of_a_lab if not flag.startswith("--argocd-")),
            json=True,
        )
    )
    repo_flags.of_check(
        command(
            "check",
            "check",
            "sync your own Applications for real, on a copy of your repo",
            of_a_check,
            json=True,
        )
    )
    about_diff = "show what the work tree changes in each app's manifests"
    repo_flags.add_gate(
        command("diff", "diff", about_diff, tuple(OPTION_HELP), json=True),
        "compare with the merge base of REF and HEAD; by default REF is the default branch",
    )
    about_upgrade = "show what a newer Argo CD or Kubernetes does to your apps"
    repo_flags.of_upgrade(
        command("upgrade", "upgrade", about_upgrade, tuple(OPTION_HELP), json=True)
    )
    about_render = "write the manifests of each app to a file, as Argo CD renders them"
    repo_flags.of_render(command("render", "render", about_render, tuple(OPTION_HELP)))
    about_snapshot = "read what a cluster has and the repo lacks, without changing the cluster"
    repo_flags.of_snapshot(command("snapshot", "take_snapshot", about_snapshot, ("--kubeconfig",)))
    repo_flags.of_explain(
        command(
            "explain", "explain", "show which layer decides a Helm value", of_a_check, json=True
        )
    )
    _grade(
        command(
            "grade",
            "grade",
            "check a learner's walkthrough against a lab",
            ("--lab-backend", "--lab-context", "--kubeconfig"),
            json=True,
        )
    )
    init = command("init", "init", "write an argocd-lab.toml from what the repo holds")
    init.add_argument(
        "--repo", type=Path, metavar="DIR", help="by default the repo around this folder"
    )
    report = command(
        "report", "report", "merge results into a table, a verdict or a page", json=True
    )
    report.add_argument(
        "paths", nargs="+", type=Path, metavar="DIR", help="results, or folders of them"
    )
    report.add_argument("-o", "--output", type=Path, metavar="FILE.html", help="the page")
    report.add_argument(
        "--baseline",
        type=Path,
        metavar="DIR",
        help="earlier results; also list each outcome and observed value that differs from them",
    )
    up = command("up", "labs", "start a lab and leave it running", of_a_lab, json=True)
    up.add_argument(
        "--idle-timeout",
        metavar="TIME",
        help="end the lab once nobody has used it for this long: 30m, 2d or never (8h)",
    )
    env = command(
        "env",
        "labs",
        'print the exports for kubectl, argocd, helm and git: eval "$(argocd-lab env)"',
    )
    env.add_argument("--repo", metavar="NAME", help="another repo than src; it is made if need be")
    command("status", "labs", "list the kept labs", json=True)
    down = command("down", "labs", "end a kept lab")
    about_restart = "restart a kept lab's Argo CD, so that it reads argocd-cmd-params-cm again"
    restart = command("restart", "labs", about_restart)
    restart.add_argument(
        "--plugin",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="also run this ConfigManagementPlugin from now on; may be repeated",
    )
    for sub in (env, restart, down):
        sub.add_argument("id", nargs="?", help="needed only if several labs are kept")
    down.add_argument("--all", action="store_true", help="end every kept lab")
    fetch = command("fetch", "labs", "fill the cache for offline use", tuple(OPTION_HELP))
    fetch.add_argument(
        "versions", nargs="*", metavar="VERSION", help="as for matrix, in place of --argocd-version"
    )

    own, for_pytest = _split(argv)
    arguments = parser.parse_args(own)
    arguments.for_pytest = for_pytest
    return arguments


def backend(arguments: argparse.Namespace) -> str:
    return backend_name(arguments.lab_backend)


def settings(arguments: argparse.Namespace, version: str | None = None) -> Settings:
    given = vars(arguments)
    return make_settings(
        given.get("lab_backend"),
        version or given.get("argocd_version"),
        given.get("lab_timing"),
        binary=given.get("argocd_binary"),
        kubernetes=given.get("kubernetes_version"),
        sandbox=not given.get("lab_no_sandbox"),
        allowed_hosts=given.get("lab_allow_host"),
        context=given.get("lab_context"),
        **{key: given.get(key) for key in ("kubeconfig", "cluster_name", "kind_image")},
    )


def _split(argv: list[str]) -> tuple[list[str], list[str]]:
    if argv[:1] == ["lessons"]:
        own = {"--mutate", "--built-in"}
        rest = [word for word in argv[1:] if word not in own]
        return [argv[0], *own & {*argv}], rest[1:] if rest[:1] == ["--"] else rest
    if argv[:1] == ["matrix"] and "--" in argv:
        return argv[: argv.index("--")], argv[argv.index("--") + 1 :]
    return argv, []


def _add_built_in(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--built-in",
        action="store_true",
        help="take the lessons that come with argocd-lab, although this project has its own",
    )


def _matrix(parser: argparse.ArgumentParser) -> None:
    _add_built_in(parser)
    parser.add_argument(
        "versions",
        nargs="+",
        metavar="VERSION",
        help="a release (3.4.3), the newest of a line (3.4), latest, supported, default, "
        "or the path of an argocd program",
    )
    parser.add_argument(
        "--list", action="store_true", help="print the versions that would run, and run nothing"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write JUnit, JSON and logs for each version"
    )
    repo_flags.add_report(parser)


def _grade(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the learner's files")
    parser.add_argument("--lab", metavar="ID", help="needed only if several labs are kept")
    parser.add_argument(
        "--repo", type=Path, metavar="DIR", help="a clone, if the repo cannot be read from here"
    )
