"""Ranking, pruning and choosing what to time next."""
