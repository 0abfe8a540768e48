"""From a model to its fit: the settings of a run, its checkpoints, resuming it, and one for each group."""
