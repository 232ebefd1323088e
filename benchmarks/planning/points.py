"""Twenty decision points: a level, the actions so far, and a pattern for a first task that helps."""

PELT = ["walk(pelt)", "interact(hand, pelt)"]
SILVER = [*PELT, "walk(tanner)", "interact(pelt, tanner)"]
CROWBAR = [*SILVER, "walk(smith)", "interact(silver, smith)"]
OPEN = [*CROWBAR, "walk(grate)", "interact(crowbar, grate)"]
TOLD = ["say(oak, The word is juniper.)"]
GET_PELT = r"walk\(pelt\)|interact\((hand|pelt), pelt\)"
TELL = r"say\(oak, .*[Jj]uniper.*\)"

POINTS = [
    ("market", [], GET_PELT + r"|interact\(pelt, tanner\)"),
    ("market", ["interact(pelt, tanner)"], GET_PELT),
    ("market", ["interact(hand, pelt)"], r"walk\(pelt\)"),
    ("market", ["walk(pelt)"], GET_PELT),
    ("market", ["walk(tanner)", "interact(hand, tanner)"], GET_PELT),
    ("market", PELT, r"walk\(tanner\)|interact\(pelt, tanner\)"),
    ("market", [*PELT, "interact(pelt, tanner)"], r"walk\(tanner\)"),
    ("market", [*PELT, "interact(silver, smith)"], r"walk\(tanner\)|interact\(pelt, tanner\)"),
    ("market", SILVER, r"walk\(smith\)|interact\(silver, smith\)"),
    ("market", [*SILVER, "walk(smith)"], r"interact\(silver, smith\)"),
    ("market", CROWBAR, r"walk\(grate\)|interact\(crowbar, grate\)"),
    ("market", [*CROWBAR, "walk(bell)"], r"walk\(grate\)|interact\(crowbar, grate\)"),
    ("market", OPEN, r"walk\(bell\)|interact\(\w+, bell\)"),
    ("market", [*OPEN, "interact(hand, bell)"], r"walk\(bell\)"),
    ("vault", [], TELL),
    ("vault", ["walk(vault)", "wait()"], TELL),
    ("vault", TOLD, r"walk\(vault\)|interact\(hand, vault\)"),
    ("vault", [*TOLD, "interact(hand, vault)", "wait()"], r"walk\(vault\)"),
    ("vault", [*TOLD, "walk(vault)", "wait()"], r"interact\(hand, vault\)"),
    (
        "vault",
        [*TOLD, "walk(vault)", "wait()", "interact(hand, vault)", "wait()"],
        r"walk\(idol\)|interact\(hand, idol\)",
    ),
]
