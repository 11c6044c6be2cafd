"""What `profile --etdump` prints and writes."""

import csv
import json
import re
from html.parser import HTMLParser
from itertools import combinations

import pytest

from buildctl.profiling.reports import layout
from buildctl.profiling.results import ModelProfile, summarize
from buildctl.profiling.wording import amount
from tests import support
from tests.profiling.dumps import dump, run

A53, N1, QNN = sorted((support.DATA / "etdump").glob("*.etdump"))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def line_with(text, part):
    (line,) = [line for line in text.splitlines() if part in line]
    return line


def test_qnn_time_reads_in_microseconds(cli):
    assert line_with(cli("profile", "--etdump", QNN).stdout, "QNN (execute) time").endswith(
        " 33,106 µs"
    )


def test_json_has_the_promised_fields_on_every_event(cli):
    (profile,) = cli.json("profile", "--etdump", A53)["profiles"]
    assert (profile["model"], profile["device"]) == (A53.name, "")
    assert all(
        {"name", "median", "unit", "kleidiai"} <= event.keys() for event in profile["events"]
    )


def test_dumps_are_compared_operator_by_operator(cli, project):
    lines = cli(
        "profile", "--etdump", A53, "--etdump", N1, "--html", "out/r.html"
    ).stdout.splitlines()
    plain, kleidi = [line for line in lines if line.startswith("Fully Connected")]
    assert lines.index(kleidi) == lines.index(plain) + 1
    assert "QD8" in plain and A53.name in plain and plain.endswith("no")
    assert "QP8" in kleidi and N1.name in kleidi and kleidi.endswith("yes")
    assert "Where the kernel changes" in Page(project / "out/r.html").text


def test_names_stay_text_everywhere(cli, project):
    name = '=1+1<script>alert(1)</script><img src=x onerror="y">\x1b[2J{{ 7 * 7 }}'
    (project / "<object>.etdump").write_bytes(dump(run(5, name=name, delegated=True)))
    files = "--html", "r.html", "--csv", "r.csv", "--trace", "r.json", "--markdown", "r.md"
    printed = cli("profile", "--etdump", "<object>.etdump", "--etdump", QNN, *files).stdout
    assert "\x1b" not in printed and "<script>" in printed
    assert not re.search(r"(?<!\\)[<\[]|\x1b", (project / "r.md").read_text())
    page = Page(project / "r.html")
    assert name in page.text and "<object>.etdump" in page.text
    assert not page.tags & {"script", "img", "object", "link"} and not page.attributes & {
        "src",
        "onerror",
    }
    assert next(csv.DictReader((project / "r.csv").open()))["name"] == f"'{name}"
    assert name in [
        entry["name"] for entry in json.loads((project / "r.json").read_text())["traceEvents"]
    ]


def test_csv_has_a_row_for_each_event(cli, project):
    cli("profile", "--etdump", N1, "--csv", "r.csv")
    rows = {row["kind"]: row for row in csv.DictReader((project / "r.csv").open())}
    wanted = {
        "median": "535.0",
        "min": "363.0",
        "max": "707.0",
        "first warm-up": "5341.0",
        "kleidiai": "True",
    }
    assert wanted.items() <= rows["operator"].items()


def test_the_trace_nests_its_slices_and_draws_qnn_values_as_counters(cli, project):
    cli("profile", "--etdump", N1, "--etdump", QNN, "--trace", "r.json")
    entries = json.loads((project / "r.json").read_text())["traceEvents"]
    slices = [
        (entry["ts"], entry["ts"] + entry["dur"])
        for entry in entries
        if entry["ph"] == "X" and entry["pid"] == 1
    ]
    assert len(slices) == 11
    assert all(b <= c or d <= a or a <= c <= d <= b for (a, b), (c, d) in combinations(slices, 2))
    assert [entry["args"] for entry in entries if entry["name"].startswith("QNN (execute)")] == [
        {"us": 33106}
    ]


def test_a_long_table_keeps_the_slowest_operators(cli, project):
    (project / "long.etdump").write_bytes(dump(run(*range(1, 601))))
    printed = cli("profile", "--etdump", "long.etdump", "--top", "2", "--html", "r.html").stdout
    assert [line.split()[1] for line in printed.splitlines() if line.startswith("op ")] == [
        "@599",
        "@598",
    ]
    assert "and 598 more" in printed and "100 more" in Page(project / "r.html").text


@pytest.mark.parametrize(
    ("emulated", "unit", "ratio"),
    [(False, "us", "4.00× the speed"), (True, "us", ""), (True, "instructions", "0.25× the count")],
)
def test_emulated_times_get_no_ratio(emulated, unit, ratio):
    profiles = []
    for device, cost in (("a", 8), ("b", 2)):
        events = [summarize("all", "run", [cost], unit=unit)]
        profiles.append(ModelProfile(model="m", device=device, emulated=emulated, events=events))
    (section,) = layout.sections(profiles)
    assert section.ratio(1) == ratio


def test_large_numbers_get_readable_units():
    assert amount(53_141, "instructions") == "53,141 instructions"
    assert amount(1_824_000_000, "instructions") == "1.82 G instructions"
    assert [amount(value, "us") for value in (2.5, 250e3, 4.17e6)] == [
        "2.50 µs",
        "250 ms",
        "4.17 s",
    ]


@pytest.mark.parametrize("option", ["--html", "--csv", "--trace", "--markdown"])
def test_an_output_never_overwrites_an_input(cli, project, option):
    (project / "mine.etdump").write_bytes(N1.read_bytes())
    (project / "alias").symlink_to("mine.etdump")
    said = cli("profile", "--etdump", "mine.etdump", option, "alias", status=2).stderr
    assert f"{option} alias would overwrite the input mine.etdump" in said
    assert (project / "mine.etdump").read_bytes() == N1.read_bytes()


def test_bad_dumps_are_explained(cli, project):
    (project / "cut.etdump").write_bytes(N1.read_bytes()[:500])
    assert (
        "it has 500 of its 1,064 bytes" in cli("profile", "--etdump", "cut.etdump", status=1).stderr
    )
    assert "cannot read gone.etdump" in cli("profile", "--etdump", "gone.etdump", status=2).stderr
