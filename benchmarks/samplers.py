"""The test error after 8, 16 and 64 trials, for each sampler, over that after the opening trials.

python benchmarks/samplers.py TABLES [NAME ...] [--task regression] [--splits N]
"""

from knntune import TunedKNNClassifier, TunedKNNRegressor
from knntune.tuning.study_settings import SAMPLERS
from splits import error_of, error_ratio, measure_splits, read_arguments

# The first 8 trials are the same for every sampler.
STUDIES = [(SAMPLERS[0], 8), *((sampler, trials) for sampler in SAMPLERS for trials in (16, 64))]


def measure(split: list, has_classes: bool) -> dict[str, float]:
    x, test_x, y, test_y = split
    kind, errors = TunedKNNClassifier if has_classes else TunedKNNRegressor, {}
    for sampler, trials in STUDIES:
        model = kind(trials, sampler=sampler, split="random", prune=False, n_jobs=1).fit(x, y)
        errors[f"{sampler}, {trials}"] = error_of(model.predict(test_x), test_y, has_classes)
    return errors


if __name__ == "__main__":
    args = read_arguments(__doc__)
    errors = measure_splits(measure, args)
    print(errors.round(4).to_string())
    for study, own in errors.items():
        print(f"{study} trials: {error_ratio(own, errors.iloc[:, 0], args.has_classes):.3f}")
