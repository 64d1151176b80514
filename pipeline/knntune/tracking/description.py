"""The summary at the top of a study's page in MLflow, in Markdown."""

import re

from knntune.tuning.assessment import Assessment


def describe(assessment: Assessment, links: dict[str, str]) -> str:
    study, (low, high) = assessment.study, assessment.interval
    rivals = ", ".join(f"{name} {error:.1%}" for name, error in assessment.baselines.items())
    paragraphs = [
        f"**Winner** of {len(study.trials)} trials: {_text(study.best.candidate.describe())}",
        f"**Test error {assessment.test_error:.1%}** (95% interval {low:.1%} to {high:.1%}). "
        f"On the same rows: {rivals}.",
        *map(_text, assessment.caveats),
        " · ".join(f"[{page}]({links[page]})" for page in ("Trials", "Curves", "Report")),
        *(_text(sentence) for sentence in (*assessment.verdicts, *assessment.notes)),
    ]
    return "\n\n".join(paragraphs)


def _text(sentence: str) -> str:
    """Spell as character references whatever Markdown or HTML could take for markup."""
    markup = r"[^\w ,.%()'=;?+-]|_|(?<=www)\."
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", sentence)
