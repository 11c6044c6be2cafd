"""This module writes test results as the JUnit XML that CI systems show."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from buildctl.devices.testing import TestResult

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_VERDICT_TAGS = {"failed": "failure", "skipped": "skipped"}


def render(title: str, results: Sequence[TestResult]) -> bytes:
    """Return a document with one suite for each device."""
    by_device: dict[str, list[TestResult]] = {}
    for result in results:
        by_device.setdefault(result.device, []).append(result)
    root = ElementTree.Element("testsuites", _totals(title, results))
    for device, device_results in by_device.items():
        name = f"{title} on {device}"
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, device_results))
        for result in device_results:
            suite.append(_test_case(name, result))
    ElementTree.indent(root)
    document = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'.encode()


def _test_case(suite: str, result: TestResult) -> ElementTree.Element:
    time = f"{result.seconds:.3f}"
    case = ElementTree.Element("testcase", name=result.test, classname=suite, time=time)
    if result.verdict in _VERDICT_TAGS:
        first_line = result.reason.partition("\n")[0]
        verdict = ElementTree.SubElement(case, _VERDICT_TAGS[result.verdict], message=first_line)
        verdict.text = result.reason
    if result.stdout:
        ElementTree.SubElement(case, "system-out").text = result.stdout
    if result.stderr:
        ElementTree.SubElement(case, "system-err").text = result.stderr
    return case


def _totals(name: str, results: Sequence[TestResult]) -> dict[str, str]:
    verdicts = Counter(result.verdict for result in results)
    seconds = sum(result.seconds for result in results)
    return {
        "name": name,
        "tests": str(len(results)),
        "failures": str(verdicts["failed"]),
        "skipped": str(verdicts["skipped"]),
        "errors": "0",
        "time": f"{seconds:.3f}",
    }
