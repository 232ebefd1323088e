"""Keep the agent loop that you have, and still get the record and the measures."""

import headway

with headway.Driver("mastermind", settings={"secret": "5918"}) as game:
    print(game.reset())
    for guess in ("1234", "2143", "1234", "5618", "5918"):
        feedback = game.step(guess)
        print(f"{feedback.text}  (progress {feedback.progress:.0%}, repetition {game.repetition:.0%})")

print(f"Stored as run {game.result().id}.")
