"""How version 1 of the rules read replies, for stored runs. It must not change."""
