"""The flags of the commands that are about a GitOps repo."""

import argparse
from pathlib import Path


def of_check(parser: argparse.ArgumentParser) -> None:
    add_gate(parser, "sync the merge base of REF and HEAD first, and the work tree on top")
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="RULE",
        help="accept a known finding, as in drift:shop/Deployment/web; may be repeated",
    )
    parser.add_argument(
        "--no-trailers", action="store_true", help="let no commit message accept a finding"
    )
    parser.add_argument(
        "--strict", action="store_true", help="fail also on anything that was not judged"
    )
    parser.add_argument(
        "--shard", metavar="K/N", help="do one of N parts; `report` merges their --json"
    )
    _add_syncing(parser)


def of_upgrade(parser: argparse.ArgumentParser) -> None:
    add_gate(parser, None)
    which = parser.add_mutually_exclusive_group(required=True)
    for flag, text in {
        "--argocd": "two versions of Argo CD, each a release or the path of an argocd program",
        "--kubernetes": "two versions of Kubernetes",
    }.items():
        which.add_argument(flag, nargs=2, metavar=("FROM", "TO"), help=text)
    parser.add_argument(
        "--bisect", action="store_true", help="name the first version that shows each difference"
    )
    _add_syncing(parser)


def _add_syncing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run-workloads",
        action="store_true",
        help="on kind or with no sandbox: let your hooks run, with a network",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="give up once nothing has changed for this long (60)",
    )


def add_gate(parser: argparse.ArgumentParser, about_from: str | None) -> None:
    """Adds what `check`, `diff` and `upgrade` share."""
    _add_apps(parser)
    if about_from:
        parser.add_argument("--from", dest="earlier", metavar="REF", help=about_from)
        parser.add_argument(
            "--no-merge-base",
            dest="merge_base",
            action="store_false",
            help="take the REF of --from itself, and not its merge base with HEAD",
        )
        parser.add_argument(
            "--into",
            metavar="BRANCH",
            help="the branch that the change will be merged into; only apps that follow it change",
        )
        for flag, text in {
            "--all": "take every app, also those that the change cannot reach",
            "--warm": "leave the lab for the next call with the same settings",
            "--watch": "run again whenever a file of the repo changes",
        }.items():
            parser.add_argument(flag, action="store_true", help=text)
    parser.add_argument(
        "--markdown", type=Path, metavar="FILE", help="write a pull request comment"
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    parser.add_argument(
        "--github",
        action="store_true",
        help="in GitHub Actions: annotate, and write the job summary",
    )
    add_report(parser)


def _add_apps(parser: argparse.ArgumentParser) -> None:
    """Adds what says which apps are meant, and what their renders can see."""
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="files or folders; by default `paths` of the settings, or the whole repo",
    )
    _add_repo(parser)
    for flag, text in {
        "--apply": "install what production already has; may be repeated",
        "--plugin": "run this ConfigManagementPlugin; may be repeated",
    }.items():
        parser.add_argument(flag, action="append", default=[], type=Path, metavar="FILE", help=text)


def of_render(parser: argparse.ArgumentParser) -> None:
    _add_apps(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets CLUSTER/APP.yaml for each app"
    )
    parser.add_argument(
        "--show-secrets", action="store_true", help="write the data of Secrets, and not a mask"
    )
    parser.add_argument(
        "--warm", action="store_true", help="leave the lab for the next call with the same settings"
    )


def of_snapshot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lab-context",
        required=True,
        metavar="NAME",
        help="the cluster's context in your kubeconfig",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets a folder for the cluster"
    )
    parser.add_argument(
        "--cluster",
        metavar="NAME",
        help="what your apps call the cluster; by default in-cluster if Argo CD runs there, and "
        "else the context's name",
    )
    parser.add_argument(
        "--argocd-namespace", metavar="NAME", help="needed if the cluster has several Argo CDs"
    )


def of_explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("key", metavar="KEY", help="as for helm --set: image.tag, env[0].name")
    parser.add_argument("--app", metavar="NAME", help="needed if the file holds several")
    _add_repo(parser)


def _add_repo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repo",
        type=Path,
        metavar="DIR",
        help="the GitOps repo; by default the one around the file",
    )
    parser.add_argument(
        "--revision",
        action="append",
        default=[],
        metavar="NAME",
        help="a further targetRevision that means the work tree; may be repeated",
    )
    parser.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="URL=DIR",
        help="serve a local copy of a Git or Helm repository; may be repeated",
    )
    parser.add_argument(
        "--credentials", action="store_true", help="send the credentials that the settings name"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="the settings, in place of argocd-lab.toml"
    )
    parser.add_argument(
        "--snapshot", type=Path, metavar="DIR", help="start from what `argocd-lab snapshot` wrote"
    )
    parser.add_argument(
        "--argocd-cm", type=Path, metavar="FILE", help="your team's argocd-cm ConfigMap"
    )


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lab-report", type=Path, metavar="FILE.html", help="write the results as one page"
    )
