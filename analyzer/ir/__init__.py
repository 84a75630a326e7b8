"""The typed SSA form and its control-flow graph."""
