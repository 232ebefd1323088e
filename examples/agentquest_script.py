"""A script on AgentQuest's present interface. Afterwards, try `headway report` and `headway view`."""

from headway.compat.agentquest.benchmarks.mastermind import MasterMindDriver
from headway.compat.agentquest.lib import cpprint
from headway.compat.agentquest.lib.metrics_utils import aggregate_metrics


def agent(known, digit):
    """In place of a model: it tries one digit after another, in the first place that it does not know."""
    return f"Guess: {(known + str(digit)).ljust(4, '9')}"


results = []
for secret in ["0318", "2704", "5150"]:
    driver = MasterMindDriver(goal=secret)
    observation = driver.reset()
    known, digit = "", 0
    while observation.can_proceed:
        observation = driver.step_raw(agent(known, digit))
        if f"{len(known) + 1} right and in place" in observation.output:
            known, digit = known + str(digit), 0
        else:
            digit += 1
    cpprint(f"{secret}: {observation.output}", "green")
    results.append(driver.metrics.export(repetition_function_kwargs={"theta_a": 1}))

print(aggregate_metrics(results)["steps"], "steps on average")
