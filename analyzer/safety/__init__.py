"""Which candidates cannot launch or would compute a wrong result."""
