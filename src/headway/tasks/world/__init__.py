"""A top-down tile world in which several agents work towards one goal."""
