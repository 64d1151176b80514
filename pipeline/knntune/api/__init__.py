"""knntune from Python: the tuned estimators, and the whole job as one call."""
