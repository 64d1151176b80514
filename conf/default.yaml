# Every setting, at its default. Copy the lines that you want to change into a file of your own,
# and pass it with --config. Options on the command line win over the file.

# How the file is read. null means "work it out"; `knntune inspect` shows the result.
table:
  target: null # the label's column; by default the last
  task: null # classification or regression
  drop: [] # columns to leave out
  group: null # a column whose rows stay on one side of every split, such as a patient's id
  time: null # a column of dates or numbers; splits then train on the past and score the future
  weight: null # a column that says how much each row counts
  id: null # a column of keys, which the model then holds, to name neighbours by
  kinds: {} # overrules how columns are read, as {name: numeric, categorical, datetime, text or vector}
  encoding: null # of a text file, such as utf-8 or cp850
  separator: null # between cells, such as ";" or "\t"
  header: null # the line that holds the names, from 1; 0 if there is none
  sheet: null # of an Excel file
  decimal: null # "." or ","
  date_order: null # dmy, mdy or ymd, for dates such as 03/04/2021

study:
  trials: 16 # the most; a study that has tried all of its space stops sooner
  time_limit: null # seconds for the whole run, the final model included
  scoring: null # accuracy (the default), balanced_accuracy, f1, f1_macro, roc_auc, average_precision, log_loss; for regression rmse (the default), mae, r2
  positive: null # the class to find; by default the rarer of two
  min_precision: null # a floor for that class, such as 0.5, which the decision keeps to
  min_recall: null # or this one
  class_weights: null # your own, for the decision, as {label: factor}
  selection: auto # score: it alone picks the winner; robust: with the Brier score; auto: robust if metrics are learned
  sampler: random # or tpe; it chooses the trials after the first few
  prune: true # where metrics are learned, stop a trial after its first folds if it is behind
  max_members: 3 # the most trials that the final model blends; 1 gives the best trial alone
  split: auto # auto keeps related rows on one side of every split; random shuffles them regardless
  folds: 5 # on which each trial is scored
  validation_rows: null # about the most that a trial scores; by default, as the size and the time allow
  seed: 0 # the same seed gives the same study
  n_jobs: -1 # cores to use; -1 is all

# What the study may try. Each list gives the choices, and a single value pins the setting.
space:
  k: null # odd numbers; by default from 1 to at least √N, and on if the winner is at the top
  p: {low: 0.5, high: .inf} # Minkowski powers, above 0: a range, or a list such as [1, 2, inf]
  scaler: [standard, minmax, rank, none]
  weights: [uniform, distance, triangular, quadratic] # how a vote falls with distance
  # What is learned of the distance; docs/study.md describes each. There is also linear.
  metric_learning: [none, weights, nonlinear, sparse, forest, discriminant, boosting, margins, whitened]
  penalty: {low: 0.1, high: 10} # a factor for a learned metric's regularisation; or a list
  metric: [minkowski] # also euclidean, manhattan, chebyshev, cosine; p is minkowski's alone
  class_weight: null # for the decision alone: none, sqrt, balanced; by default a rule is tuned where the scoring needs one

# How the reported error is measured, unless --test gives the rows.
assessment:
  method: auto # holdout or nested; auto is nested for few rows or few groups
  test_fraction: 0.2 # the holdout's share of the rows
  outer_folds: 5 # nested runs one study for each, and one on all rows
  baselines: true # also score a constant, a linear model and a random forest
