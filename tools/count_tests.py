"""Prints `N passed, N failed` for the test cases of several runs of `bazel test`.

Usage: count_tests STATUS EVENTS..., with 0 if every run succeeded, and each run's build events in
JSON.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    skipped = case.find("skipped") is not None or case.get("status") == "notrun"
    return "skipped" if skipped else "passed"


def count(result: dict[str, Any]) -> Counter[str]:
    cases: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            cases.update(outcome(case) for case in report.iter("testcase"))
    if result["status"] != "PASSED":
        # A crash or a timeout names no case.
        cases["failed"] = max(cases["failed"], 1)
    return cases


def main() -> int:
    total: Counter[str] = Counter()
    for events in sys.argv[2:]:
        for line in Path(events).read_text().splitlines():
            if result := json.loads(line).get("testResult"):
                total += count(result)
    if sys.argv[1] != "0":
        # Nor does a test that did not build.
        total["failed"] = max(total["failed"], 1)
    if total["skipped"]:
        print(f"{total['skipped']} skipped")
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
