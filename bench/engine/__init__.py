"""What a run does with a detector: train it, detect with it and score it."""
