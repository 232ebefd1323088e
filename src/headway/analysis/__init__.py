"""Turn stored steps into figures and exports."""
