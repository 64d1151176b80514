"""The plots."""

from matplotlib.figure import Figure

from knntune.tuning.assessment import Assessment


def plot_curve(assessment: Assessment, name: str) -> Figure:
    best, figure = assessment.study.best, Figure()
    axes = figure.add_subplot(xlabel="k", ylabel=name)
    axes.plot(best.ks, best.curves[name])
    return figure
