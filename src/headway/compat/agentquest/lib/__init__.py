"""The names of `agentquest.lib`, and two of Headway's own for the recording."""

from headway.compat.agentquest.lib.driver import Driver
from headway.compat.agentquest.lib.metrics import Metrics
from headway.compat.agentquest.lib.printing import cpprint, log_message
from headway.compat.agentquest.lib.records import Action, Observation, State
from headway.compat.agentquest.recording import finish_runs, set_recording

__all__ = [
    "Action",
    "Driver",
    "Metrics",
    "Observation",
    "State",
    "cpprint",
    "finish_runs",
    "log_message",
    "set_recording",
]
