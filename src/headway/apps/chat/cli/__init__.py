"""This app's commands. Only this folder of it imports from `headway.cli`."""
