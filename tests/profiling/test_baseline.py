"""`--baseline` on times. They come from dumps, so that no test depends on this machine's speed."""

import pytest

from buildctl.inputs import conda
from buildctl.recipe.profile import Profile
from tests import support
from tests.profiling.dumps import RUN, dump, event, run

PLAIN = "Fully Connected (NC, QD8, F32, QC8W) GEMM #{}"
KLEIDI = "Fully Connected (NC, QP8, F32, QC8W) GEMM #{}"


def times(*values):
    """Return a dump with a run to warm up, and a run for each value."""
    return dump(*(run(value) for value in (9999, *values)))


def layers(*names):
    spans = [event(name.format(index), 0, 1000, delegated=True) for index, name in enumerate(names)]
    return dump([*spans, event("DELEGATE_CALL", 0, 9000), event(RUN, 0, 9000)])


@pytest.fixture
def judge(cli, project):
    def compare(old, new):
        support.write(project, {"old.etdump": old, "new.etdump": new})
        (project / "base.json").write_text(cli("profile", "--etdump=old.etdump", "--json").stdout)
        done = cli("profile", "--etdump=new.etdump", "--baseline=base.json", status=None)
        assert done.returncode == ("REGRESSION" in done.stdout)
        return done.stderr

    return compare


def test_a_time_must_grow_beyond_its_noise(judge):
    steady, noisy = times(999, 1000, 1001), times(900, 1000, 1100)
    assert "a run went from 1,001 µs to 1,201 µs" in judge(steady, times(1199, 1200, 1201))
    assert not judge(noisy, times(1199, 1200, 1201))
    assert not judge(steady, times(1000, 5000, 5000))


def test_a_layer_that_loses_kleidiai_is_a_regression_at_any_cost(judge):
    assert "1 layer lost KleidiAI" in judge(layers(KLEIDI, PLAIN), layers(PLAIN, KLEIDI))
    assert "1 layer lost KleidiAI" in judge(layers(KLEIDI, KLEIDI), layers(KLEIDI, PLAIN, PLAIN))
    assert not judge(layers(KLEIDI, PLAIN), layers(PLAIN))
    assert not judge(layers(PLAIN), layers(KLEIDI))


@pytest.mark.parametrize(("later", "starts", "status"), [("fast", 2, 0), ("slow", 6, 1)])
def test_a_slower_time_is_measured_again(cli, project, tmp_path, later, starts, status):
    support.write(project, {"fast": times(100, 100), "slow": times(200, 200), "model": "any"})
    script = f"""
        #!/bin/sh
        cp "{project}/next" "$1"
        cp "{project}/{later}" "{project}/next"
        echo >> "{project}/starts"
    """
    bundle = support.make_bundle(
        support.write(tmp_path / "tree", {"bin/runner": script}),
        tmp_path,
        platform=f"linux-{conda.HOST}",
        profile=Profile(kind="etdump", run=["bin/runner", "$(etdump)"]),
    )
    call = "profile", bundle, "model", "--warmup=1"
    support.write(project, {"next": times(100, 100)})
    (project / "base.json").write_text(cli(*call, "--json").stdout)
    support.write(project, {"next": times(200, 200), "starts": b""})
    cli(*call, "--baseline=base.json", status=status)
    assert len((project / "starts").read_text()) == starts


def test_a_baseline_that_the_shell_emptied_is_explained(cli, project):
    support.write(project, {"base.json": b"", "a.etdump": times(1)})
    assert (
        "is empty" in cli("profile", "--etdump=a.etdump", "--baseline=base.json", status=2).stderr
    )
