"""Write options.md from the option table: python3 dev.py python docs/write_options.py"""

from pathlib import Path

from headway.cli.flags import flag_of
from headway.core.options import MODEL_OPTIONS, RUN_OPTIONS, Option

PAGE = Path(__file__).with_name("options.md")
TEXT = """# Options

<!-- write_options.py writes this page from src/headway/core/options.py. -->

Each option has one name. It is a keyword of `headway.run`, a flag of `headway run`, and a key in the
stored `settings`. A flag or a keyword comes first, then a suite, then [an agent's file](personas.md),
then the task.
The last column says whether `resume` and `fork` may change the option.

## Run options

An agent's file takes its options under `[limits]`.
A suite takes them at the top, or for each task.

| Name | Flag | Meaning | In TOML files | Can change in |
|---|---|---|---|---|
{run}

`system_prompt` is the text itself, and its flag takes a file.
The flag for `actor_models` is `--model ACTOR=SPEC`.

## Model settings

Agent files, suites and the chat's settings take these under `[model_settings]`.

| Name | Flag | Meaning | Can change in |
|---|---|---|---|
{model}

The flag for `prices` is `--price MODEL=IN,OUT`. It has no key in TOML files.
"""


def row(name: str, option: Option, *more: str) -> str:
    flag = flag_of(name)
    meaning = option.summary + (f". One of: {', '.join(option.choices)}" if option.choices else "")
    changes = [command for command, allowed in (("resume", option.resume), ("fork", option.fork)) if allowed]
    cells = [
        f"`{name}`",
        f"`{flag}`" if flag else "",
        meaning[0].upper() + meaning[1:],
        *more,
        ", ".join(changes),
    ]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    run = [row(name, option, option.files) for name, option in RUN_OPTIONS.items()]
    model = [row(name, option) for name, option in MODEL_OPTIONS.items()]
    return TEXT.format(run="\n".join(run), model="\n".join(model))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
