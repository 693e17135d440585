"""The driver, the run folder and the table of methods."""
