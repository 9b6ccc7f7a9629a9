"""examples/follow.py, on a file that grows."""

import follow
import pytest
from monitor_streams import steps

TEXT = steps().round().rename_axis("time").to_csv(lineterminator="\n")
# Within the value of a row between the first change and the second.
CUT = TEXT.index("00:16:40,") + len("00:16:40,8")


@pytest.fixture
def csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "pulse.csv"


@pytest.fixture
def run(csv, monkeypatch, capsys):
    def main(*arguments):
        monkeypatch.setattr("sys.argv", ["follow.py", str(csv), *arguments])
        follow.main()
        return capsys.readouterr()

    return main


def test_it_goes_on_after_a_restart(csv, run):
    csv.write_text(TEXT[:CUT])
    first = run("--once").out
    assert first.count("\n") == 1
    assert "hr changed by +" in first and "starting at 2026-03-01 00:10:00" in first
    csv.write_text(TEXT)
    assert first + run("--once").out == run("--once", "--state", "whole.json").out
    assert run("--once").out == ""


def test_an_unfinished_line_waits(csv):
    csv.write_text(TEXT[:CUT])
    assert len(follow.read_recording(csv, growing=True)) == 1000


def test_it_follows_until_ctrl_c(csv, run, monkeypatch):
    versions = ["time,hr\n", TEXT[:CUT], TEXT + "2026-03-01 00:40:00,off\n", TEXT]

    def write_instead_of_sleeping(_):
        if not versions:
            raise KeyboardInterrupt
        csv.write_text(versions.pop(0))

    monkeypatch.setattr(follow.time, "sleep", write_instead_of_sleeping)
    printed = run()
    assert printed.out == run("--once", "--state", "whole.json").out
    assert printed.out.count("\n") == 3
    assert "line 2402: 'off'" in printed.err


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda text: text[:100], "Cannot go on from pulse.monitor.json"),
        (lambda text: text.replace("0.05", "0.5"), "checksum"),
        (lambda text: text.replace("pulse.csv", "other.csv"), "follows 'hr' in other.csv"),
        (lambda text: "[]", "did not write it"),
    ],
)
def test_a_wrong_state_is_refused_and_kept(damage, says, csv, run):
    csv.write_text(TEXT[:CUT])
    run("--once")
    state = csv.with_suffix(".monitor.json")
    state.write_text(damaged := damage(state.read_text()))
    with pytest.raises(SystemExit, match=says):
        run("--once")
    assert state.read_text() == damaged
