import json

from headway.compat.agentquest import (
    Action,
    MasterMindDriver,
    get_mastermind_progress,
    get_mastermind_repetitions,
    get_repetitions,
    load_data,
)
from support import ROOT


def test_a_leading_zero_is_kept():
    game = next(secret for secret in load_data("mastermind", "4 digits") if secret[0] == "0")
    driver = MasterMindDriver(game)
    assert (driver.reset().done, get_mastermind_progress(driver.state, game)) == (False, 0)
    assert not driver.step(Action(action_value=game[1:])).done
    assert (driver.step(Action(action_value=game)).done, get_mastermind_progress(driver.state, game)) == (
        True,
        4,
    )


def test_repetitions_are_counts():
    actions = ["1234", "2143", "1234", "1235"]
    assert (get_mastermind_repetitions(actions), get_repetitions(map(Action, actions), 0.75)) == (1, 2)


def test_the_example_notebook_runs_with_the_openai_client(server, monkeypatch, capsys):
    server.script("1234", "1234", load_data("mastermind", "4 digits")[0])
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    cells, names = json.loads((ROOT / "examples/agentquest_mastermind.ipynb").read_text())["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert capsys.readouterr().out.endswith("Solved: True. Progress: 100%. Repetition: 50%.\n")
