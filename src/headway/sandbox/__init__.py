"""Where a model's commands run. bubblewrap, Podman or Docker does the isolating."""
