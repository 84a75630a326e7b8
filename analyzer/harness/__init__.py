"""The research harness: scores rankings against measured tables."""
