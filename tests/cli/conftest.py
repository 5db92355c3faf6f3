import shlex

import pytest
from command_line import Run, houses, trial

from twinbayes._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    houses(30).to_csv("houses.csv", index=False)
    trial().to_csv("trial.csv", index=False)
    houses(30).to_csv("indexed.csv")
    houses(30).assign(city="Oslo", one=1).to_csv("more.csv", index=False)
    (tmp_path / "survey.csv").write_text(
        "result,answer,events,hours,same\nHeads,yes,3,1,a\ntails,No,0,0.5,a\nheads,Yes,4,2,a\n"
        "HEADS,Yes,1,1,a\n"
    )

    def command(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Run(stop.value.code, *capsys.readouterr())

    return command
