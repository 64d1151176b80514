"""From encoded rows to probabilities: embed, search, vote.

Tuning and prediction share each of these steps, so a trial's score describes the model that ships.
"""
