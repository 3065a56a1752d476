"""The brief: a few lines by the agent's own model, on what rules can't tell.

`asking` writes the instruction, `reading` takes the reply apart, and `checking` is the Grounder's part.
"""
