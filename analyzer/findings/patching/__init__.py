"""Patches for the mechanical findings, each executed beside the original before it is offered."""
