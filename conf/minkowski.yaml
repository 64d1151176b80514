# The plain search, over k and the Minkowski power p alone.
space:
  scaler: [standard]
  weights: [uniform]
  metric_learning: [none]
  metric: [minkowski]
