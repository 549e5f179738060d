"""A review as JUnit XML, with a test case for each app, set and unread file."""

from xml.etree import ElementTree

from .review import Outcome, Review
from .terminal import printable

_ELEMENTS = {
    Outcome.PASSED: "system-out",
    Outcome.CHANGED: "failure",
    Outcome.FAILED: "failure",
    Outcome.UNKNOWN: "error",
}


def junit(review: Review) -> str:
    name, outcomes = (
        f"argocd-lab {review.command}",
        [_ELEMENTS[case.outcome] for case in review.cases],
    )
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=name,
        tests=str(len(outcomes)),
        failures=str(outcomes.count("failure")),
        errors=str(outcomes.count("error")),
    )
    for entry in review.cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(entry.name))
        child = ElementTree.SubElement(case, _ELEMENTS[entry.outcome])
        child.text = printable("\n".join(filter(None, [entry.details, entry.diff])))
        if entry.outcome != Outcome.PASSED:
            child.set("message", printable(entry.state))
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
