"""A conversation's life: sessions, the journal, when to fold, steering and retention."""
