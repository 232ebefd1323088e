"""A stored run keeps its marks. Its intervals, and which figures are shown, follow today's rules."""


def assert_figures_are_as_kept(kept, now):
    assert now["scored"] + now["unjudged"] == kept["scored"]
    assert now["steps"]["mean"] == kept["steps"]["mean"]
    # A progress that is not measured was only the success again.
    progress = now["progress"] if now["progress"]["mean"] is not None else now["success"]
    assert kept["progress"]["mean"] in (progress["mean"], now["progress"]["mean"])
    for name, score in kept.get("scores", {}).items():
        assert now["scores"][name]["mean"] == score["mean"]


def lasting(summary):
    """Give the rest of a summary, which stays exactly as it was."""
    return {
        name: value
        for name, value in summary.items()
        if name not in ("scored", "steps", "progress", "scores")
    }
