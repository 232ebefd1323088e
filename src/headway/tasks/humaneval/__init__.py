"""HumanEval: write a function from its docstring."""
