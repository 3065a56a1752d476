"""Who spoke, and what a call did. All that is particular to one client is here."""
