"""A task and an agent of your own.

python examples/higher_lower.py
headway run examples/higher_lower.py:HigherLower --agent examples/higher_lower.py:Halver --agent random
"""

from random import Random

import headway


class HigherLower:
    max_steps = 10
    action_form = "[1-9][0-9]?"
    instructions = "Guess my number, from 1 to 99. I answer higher or lower."

    def reset(self, seed: int) -> str:
        self.number = Random(seed).randint(1, 99)
        return "Make a guess."

    def step(self, action: str) -> headway.Feedback:
        if not action.isdecimal() or len(action) > 2:
            return headway.Feedback("That is not a number from 1 to 99.", valid=False)
        gap = self.number - int(action)
        if gap == 0:
            return headway.Feedback("Correct!", solved=True)
        return headway.Feedback("Higher." if gap > 0 else "Lower.", progress=1 - abs(gap) / 100)


class Halver:
    def __init__(self) -> None:
        self.low, self.high = 1, 99

    def act(self, observation: headway.Observation) -> str:
        if observation.text == "Higher.":
            self.low = int(observation.action) + 1
        elif observation.text == "Lower.":
            self.high = int(observation.action) - 1
        return str((self.low + self.high) // 2)


if __name__ == "__main__":
    result = headway.run(HigherLower, agent=Halver, episodes=20)
    print(f"Solved {result.success.mean:.0%} in {result.steps.mean:.1f} steps on average.")
