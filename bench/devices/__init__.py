"""The machine, and the processes that share a run."""
