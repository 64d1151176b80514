"""From encoded rows to answers: embed, search, vote, and let the task decide.

Tuning and prediction share each of these steps, so a trial's score describes the model that ships.
"""
