"""AgentQuest's interfaces. These names are its first version's. `lib` and `benchmarks` are today's."""

from headway.compat.agentquest.first_version import (
    Action,
    MasterMindDriver,
    Observation,
    cpprint,
    get_mastermind_progress,
    get_mastermind_repetitions,
    get_repetitions,
    load_data,
)

__all__ = [
    "Action",
    "MasterMindDriver",
    "Observation",
    "cpprint",
    "get_mastermind_progress",
    "get_mastermind_repetitions",
    "get_repetitions",
    "load_data",
]
