"""The words of the findings on the gate, and on the promises of a certificate and an operating point."""

from reliaudit.formatting import interval, joined, percent, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.policy import certificate_in_words
from reliaudit.report.wording.vocabulary import Vocabulary

WORDINGS = Wordings()


@WORDINGS.of(
    "accepted_errors",
    meaning="The gate accepts more wrong answers on a target than on the source. The accepted wrong answers "
    "have risen as a share of the accepted cases, as a share of all cases, or as a share of one class's "
    "cases. A case whose label is none of the model's classes counts as wrong. This matters because no "
    "person looks at an accepted case.",
    advice="Do not use the source's gate there. Run a repair with a requirement such as "
    "`accepted_accuracy>=0.95`, or with `--certify`, so that the gate is fitted again on the "
    "target.",
    section="gate",
)
def accepted_errors(found: Outcome, words: Vocabulary) -> Said:
    after = found["after"]
    against = f"against {percent(found['before'].value)} on {found['source']}"
    if found.about.class_:
        return Said(
            f"On {found.dataset}, {percent(after.value)} of {words.name(found.about.class_)} {words.cases} "
            f"are accepted as another class, {against}.",
            f"The share is {words.rate(after)}: a rise of {interval(found['rise'])}.",
        )
    (true, answer), (was, now) = map(words.name, found["mistake"]), map(percent, found["accepted"])
    outside = ", counting those outside the classes" * bool(found.about.options)
    wrong = percent(after.value)
    if found.about.metric == "accepted_wrong_rate":
        share = f"On {found.dataset}, {wrong} of all {words.cases} are accepted and wrong"
    else:
        accepted = words.cases if found["weighted"] else words.count(after.n)
        share = f"Of the {accepted} that the gate accepts on {found.dataset}, {wrong} are wrong"
    return Said(
        f"{share}, {against}{outside}. No person sees them. The commonest mistake is {true} accepted as "
        f"{answer} ({found['count']:,} of the {found['mistakes']:,} "
        f"{'labelled ' * found['weighted']}mistakes).",
        f"That share is {words.rate(after)}. The gate accepts {now} of {words.cases}, "
        f"against {was} on {found['source']}.",
    )


@WORDINGS.of(
    "accepted_on_source",
    meaning="The gate accepts some cases of this class although the model's answer is wrong. If you singled "
    "the class out with a requirement, a threshold, a priority (the setting `triage`) or a cost, then one "
    "such case is enough for this finding, on the source or on a target. Any other class is reported if "
    "clearly over 5% of its cases are accepted and wrong, on the source or on a dataset that has no source.",
    advice="If a person must see such cases, set a requirement on the class's `accepted_wrong_rate`. Or ask "
    "for a certified gate that promises a limit on that mistake.",
    section="gate",
)
def accepted_on_source(found: Outcome, words: Vocabulary) -> Said:
    share, name = found["figure"], words.name(found.about.class_)
    several = found["count"] > 1 and len(words.classes) > 2
    answer = "another class, most often as " * several + words.name(found["answer"])
    return Said(
        f"On {found.dataset} the gate accepts {found['count']:,} of {words.count(share.n, name)} as "
        f"{answer}. No person sees an accepted {words.case}.",
        f"The share is {words.rate(share)}.",
    )


@WORDINGS.of(
    "fewer_accepted",
    meaning="On a target the gate accepts at most half the share of cases that it accepts on the source.",
    advice="Plan for people to see more cases. The figures on accepted cases are also less certain, since "
    "they rest on fewer cases.",
    section="gate",
)
def fewer_accepted(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset} the gate accepts only {percent(found['after'].value)} of {words.cases}, against "
        f"{percent(found['before'].value)} on {found['source']}. The rest are left to a person.",
        f"The share accepted is {words.rate(found['after'])}: a fall of {interval(found['fall'])}.",
    )


@WORDINGS.of(
    "accepted_ood",
    meaning="The gate accepts over 5% of the cases whose label is none of the model's classes. The model "
    "cannot be right about them.",
    advice="Keep such cases from reaching the model, or retrain it with their classes. A certified gate, "
    "which promises a limit on the errors among accepted cases, counts them as errors.",
    section="ood",
)
def accepted_ood(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset} the gate accepts {percent(found['figure'].value)} of the {words.cases} that "
        "belong to none of the model's classes. Each of these is a wrong answer that no person sees.",
        f"The share is {words.rate(found['figure'])}. Most often they are {words.name(found['label'])} "
        f"({found['count']:,} of {found['total']:,}).",
    )


@WORDINGS.of(
    "certified_gate",
    meaning="You asked for a certified gate, which promises a limit on the errors among accepted cases. "
    "This finding says whether the promise could be made, and whether any dataset is shown to break it. The "
    "promise rests on rows that were set aside to fit the gate. If you also set a requirement on those "
    "errors, it is judged on other rows, as a second test. If that requirement did not pass, trust its "
    "status over the promise.",
    advice="Rely on the promise only for cases like those that the gate was fitted on. A repair certifies "
    "the gate anew on a target. If the finding says that there is no valid threshold, the promise could not "
    "be made and the gate accepts nothing. Then label more cases, or loosen the limit.",
    section="gate",
)
def certified_gate(found: Outcome, words: Vocabulary) -> Said:
    limit, promise = f"{100 * found['limit']:g}%", certificate_in_words(found.numbers, words)
    if found["promise"] == "broken":
        return Said(
            f"The certified gate's limit does not hold on {found.dataset}: {percent(found['figure'].value)} "
            f"of the {words.cases} that it accepts there are errors, where the limit is {limit}.",
            f"Errors among those accepted are {words.rate(found['figure'])}"
            f"{', counting those outside the classes' * found['outside']}. The certificate is for {promise}, "
            "on cases like those it was fitted on.",
        )
    evidence = (
        f"This rests on the rows that were set aside to fit the gate, not on the test rows. {found['note']}"
    )
    if found["promise"] == "none":
        text = f"There is no valid threshold for {promise}, so the certified gate accepts nothing."
        return Said(text, evidence)
    if found["promise"] == "unconfirmed":
        return Said(
            f"The gate's threshold was chosen on the threshold rows of {found['place']}, for {promise}. Its "
            f"{words.count(found['test_rows'], 'accepted test')} do not show that it meets the "
            "requirement, so it has not passed.",
            evidence,
        )
    others = joined(found["elsewhere"], "or")
    return Said(
        sentences(
            f"On cases like those of {found['place'] or 'its source'}, the gate is certified for {promise}.",
            others and f"That promises nothing for {others}{', unless it is such' * found['saved']}.",
        ),
        evidence,
    )


@WORDINGS.of(
    "operating_point",
    meaning="You asked reliaudit to choose a threshold that reaches an aim for sensitivity, specificity or "
    "precision. Either there were too few cases to promise that aim, or the model is shown to fall short of "
    "it on a dataset.",
    advice="If the cases were too few, label more or lower the aim. If a dataset falls short, run a "
    "repair, which chooses the threshold again on that dataset.",
    section="accuracy",
)
def operating_point(found: Outcome, words: Vocabulary) -> Said:
    name = words.name(found.about.class_)
    if found["promise"] == "none":
        aims = joined(f"a {metric} of at least {100 * aim:g}%" for metric, aim in found["aims"].items())
        return Said(
            f"No threshold was found for {aims} for {name}. A figure of this rule that looks good says "
            "nothing of the model.",
            found["note"],
        )
    return Said(
        f"The threshold's promise does not hold on {found.dataset}: the {found.about.metric} for {name} is "
        f"{percent(found['figure'].value)} there, where it was chosen for {100 * found['aim']:g}%.",
        f"It is {words.rate(found['figure'])}. The promise is for cases like those it was chosen on.",
    )
