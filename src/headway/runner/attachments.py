"""Refuse a run whose model is known not to take the attachments that its agent would send."""

from __future__ import annotations

from headway.core.attachments import PICTURE_TYPES
from headway.core.errors import UsageError
from headway.core.options import RunOptions
from headway.models.resolve import ResolvedModel, resolve_other_model
from headway.runner.load import LoadedAgents, LoadedTask


def check_attachments(
    task: LoadedTask, agents: LoadedAgents, options: RunOptions, own: ResolvedModel
) -> None:
    """Only for an agent that is sure to ask a model. Another may well read them by its own means."""
    for actor in agents.sure_askers:
        spec = options.actor_models.get(actor)
        model = resolve_other_model(own, {"model": spec}, needs_price=False) if spec else own
        if refusal := model.refusal_of(task.info.attachment_types):
            without = "" if task.is_own else " To run without them, add --set attachments=none"
            raise UsageError(f"The task has attachments, and {refusal}{without}")
        for source in agents.sources_of(actor):
            if source.gives_attachments and (refusal := model.refusal_of(PICTURE_TYPES)):
                raise UsageError(f"The tool {source.name} returns attachments, and {refusal}")
