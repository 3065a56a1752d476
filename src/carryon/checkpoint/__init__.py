"""Records to text: the sections of a checkpoint, and who gets its room."""
