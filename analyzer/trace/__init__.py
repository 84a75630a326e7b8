"""What a launch executes, sampled for many candidates at once."""
