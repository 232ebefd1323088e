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


def as_shown_today(kept_steps, steps, summary):
    """Give the kept steps without a progress that is not measured, which was only the success again."""
    if summary["progress"]["mean"] is not None:
        return kept_steps
    return [
        kept | {"progress": None} if step["progress"] is None and kept["progress"] in (0, 1) else kept
        for kept, step in zip(kept_steps, steps, strict=True)
    ]
