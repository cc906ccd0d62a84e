"""Everything that writes into a run's folder."""
