"""Test results as the JUnit XML that CI systems show: one suite for each device."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from buildctl.devices.testing import Result

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def render(title: str, results: Sequence[Result]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(title, results))
    for device in dict.fromkeys(result.device for result in results):
        own = [result for result in results if result.device == device]
        name = f"{title} on {device}"
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, own))
        for result in own:
            case = ElementTree.SubElement(
                suite, "testcase", name=result.test, classname=name, time=_time([result])
            )
            if result.verdict != "passed":
                tag = "failure" if result.verdict == "failed" else "skipped"
                ElementTree.SubElement(
                    case, tag, message=result.reason.partition("\n")[0]
                ).text = result.reason
            for tag, text in (("system-out", result.stdout), ("system-err", result.stderr)):
                if text:
                    ElementTree.SubElement(case, tag).text = text
    ElementTree.indent(root)
    document = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'.encode()


def _totals(name: str, results: Sequence[Result]) -> dict[str, str]:
    verdicts = [result.verdict for result in results]
    counts = {
        "tests": len(verdicts),
        "failures": verdicts.count("failed"),
        "skipped": verdicts.count("skipped"),
    }
    return {
        "name": name,
        **{key: str(count) for key, count in counts.items()},
        "errors": "0",
        "time": _time(results),
    }


def _time(results: Sequence[Result]) -> str:
    return f"{sum(result.seconds for result in results):.3f}"
