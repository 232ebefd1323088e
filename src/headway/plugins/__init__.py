"""Find tasks, agents and providers by name, and give them their settings."""
