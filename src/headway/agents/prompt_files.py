"""The agents' prompts, each in a text file."""

from headway.files.prompts import Prompts

PROMPTS = Prompts(__file__)
prompt = PROMPTS.text
