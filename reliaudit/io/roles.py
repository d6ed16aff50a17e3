"""What a column's name says about its role."""

import numpy as np

from reliaudit.errors import unknown_name
from reliaudit.io.sheet import Sheet
from reliaudit.io.spelling import fold, words

# Whole names, folded. Within each role, an earlier tier outranks a later one.
LABEL = (
    "label labels",
    "truelabel truelabels ytrue trueclass groundtruth truth gold goldlabel gt actual idlabels",
    "y target targets class",
)
PREDICTED = frozenset(
    words(
        "predicted predlabel predictedlabel predclass predictedclass ypred pred preds prediction predictions"
    )
)
WEIGHT = frozenset(words("weights sampleweight sampleweights samplingweight surveyweight caseweight ipw"))
ARRAYS = {**dict.fromkeys(("features", "embedding", "embeddings"), "features"), "passes": "passes"}

LOGIT_WORDS = frozenset({"logit", "logits", "logprob", "logprobs", "logp", "logodds"})
PROBABILITY_WORDS = frozenset({"prob", "probs", "proba", "probas", "probability", "probabilities", "softmax"})
SURE_SCORE_WORDS = LOGIT_WORDS | PROBABILITY_WORDS
CONFIDENCE_WORDS = frozenset({"confidence", "confidences", "conf"})
SCORE_WORDS = frozenset(
    {"score", "scores", "pred", "preds", "prediction", "predictions", "output", "outputs"}
)
GROUP_WORDS = frozenset(
    words("patient case subject lesion person participant user speaker study group groups")
)
_ROW_WORDS = frozenset(words("image img file filename path sample example row guid uuid uid"))


def asked(sheet: Sheet, name: str | None, flag: str, *, required: bool) -> str | None:
    """Find the column that a flag names. One that is not ``required`` may be absent."""
    found = None if name is None else sheet.find(name)
    if name is not None and found is None and required:
        raise unknown_name(f"{flag} column", name, sheet.columns)
    return found


def is_id_name(name: str) -> bool:
    """Tell whether a name is that of an identifier, such as ``patientID`` or ``image``."""
    parts = set(words(name))
    run_together = any(part.removesuffix("id") in (GROUP_WORDS | _ROW_WORDS) - {part} for part in parts)
    return run_together or bool(parts & {"id", "ids"}) or (bool(parts) and parts <= _ROW_WORDS | {"name"})


def find_id(sheet: Sheet, taken: set[str]) -> str | None:
    """Find the column that names the rows: ``id``, or else an identifier that never repeats."""
    free = [name for name in sheet.columns if name not in taken and is_id_name(name) and sheet.is_plain(name)]
    for name in sheet.unusable.keys() & {"id", "ids"} - taken:
        sheet.refuse_unusable(name)
    free.sort(key=lambda name: (fold(name) not in ("id", "ids"), not _ROW_WORDS & set(words(name))))
    for name in free:
        codes, values = sheet.levels(name)
        if fold(name) in ("id", "ids") and (
            len(values) > 10 or 5 * len(values) > len(codes) or "" in values
        ):  # not folds
            return name
        unique = len(values) == len(codes) and "" not in values
        numbers = sheet.quantities(name) if unique else None
        if unique and (numbers is None or np.array_equal(numbers, np.floor(numbers))):
            return name
    return None
