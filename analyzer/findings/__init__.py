"""What the analysis has to tell a person: facts in words, size constraints, findings and explanations."""
