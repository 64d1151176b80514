"""The study: which settings to try, in what order, and which one wins."""
