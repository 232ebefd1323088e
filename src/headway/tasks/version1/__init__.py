"""The marking of version 1 of the rules, for stored runs. It must not change."""
