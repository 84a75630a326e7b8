"""The parts of instructions.py. They name operations, whose instructions ir/costs.py has."""
