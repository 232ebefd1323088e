"""mini-swe-agent with its stock prompts. Without --sandbox, the commands of its model run on this machine."""

import os
import sys
import tempfile

os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model

config = get_config_from_spec("mini.yaml")
name = f"openai/{os.environ.get('MODEL', 'gpt-6-luna')}"
model = get_model(name, config["model"] | {"cost_tracking": "ignore_errors"})
with tempfile.TemporaryDirectory() as empty:
    folder = os.getcwd() if os.environ.get("HEADWAY_SANDBOX") else empty
    environment = LocalEnvironment(cwd=folder, **config["environment"])
    agent = DefaultAgent(model, environment, **config["agent"] | {"step_limit": 20})
    print(agent.run(sys.stdin.read().strip())["submission"].strip())
