"""Published experiments, as recipes."""
