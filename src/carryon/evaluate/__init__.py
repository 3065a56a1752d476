"""The same tasks and model under each strategy, on Inspect."""
