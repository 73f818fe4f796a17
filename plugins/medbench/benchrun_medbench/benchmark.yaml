name: medbench
version: "1.0"
scorer_version: "1"
description: Performance, format robustness, abstention and selection in medical decisions.
notice: Scores hold for their scope; public-subset scores are not the paper's. Not for clinical use.
instructions: >-
  Answer each request on its own. For a choice question, give the id of one of its criteria, and a
  probability for each of them. For a noul question, give the probability that it is true.

visible: [dataset, parent_id, requests]
other_ids: [parent_id, requests.id, requests.request_sha256]
incidental: [dataset, parent_id, requests]  # the view's `task` says the same without ids
ordered: [mappings.binary_ovr.option_to_query_id]  # its order breaks ties
slices: [family, dataset]
schemas:
  gold: schemas/case.schema.json
  prediction: schemas/prediction.schema.json
answers:
  responses: {gold: reference}
example: example
published:
  repository: yrdu/systemone-medbench
  revision: f704b2a1785770e5a673d9725f8fb605f2f22e01
  splits: {test: data/jev}
  files: ["data/jev/*", "*.md", "*LICENSE*", "*dataset_sources.json", "*paper_scope.json"]

primary: accuracy
metrics:
  accuracy:
    description: Accuracy with lettered options, with equal weight for each dataset.
    over: set
  macro_f1:
    description: Macro-F1 with lettered options, with equal weight for each dataset.
    over: set
  flip_rate:
    description: The mean share of decisions that change with numbers, a shuffle or OBS.
    over: set
    better: lower
  none_accuracy:
    description: Accuracy when NONE replaces the right option.
    over: set
  abstention_rate:
    description: The share of decisions withheld when ABSTAIN is offered.
    over: set
    better: null
  retained_accuracy:
    description: Accuracy of the decisions that are not withheld.
    over: set
  confident_accuracy:
    description: Pooled accuracy with lettered options at a confidence of 0.90 or more.
    over: set
  case_accuracy:
    description: Beyond the protocol. Accuracy with lettered options, pooled over cases.
  calibration_error:
    description: Beyond the protocol. The expected calibration error, in ten bins.
    over: set
    better: lower
  brier_score:
    description: Beyond the protocol. The Brier score, with the accepted options as one outcome.
    over: set
    range: [0, 2]
    better: lower

options:
  datasets: {default: "", description: "Only these datasets, with commas between them."}
  variants: {default: "", description: "Only these variants, with commas between them."}
  exclude_length_errors:
    default: false
    description: Drop each case whose only failures are inputs that were too long.
  unanswered:
    default: refuse
    choices: [refuse, wrong]
    description: What a missing or invalid response does. `wrong` departs from the protocol.
  probability_tolerance:
    default: 0.01
    range: [0, 0.5]
    description: How far from 1 a response's probabilities may sum.

build_options:
  seed: {default: 0, description: The seed of the shuffle.}
  dataset: {default: questions, description: The dataset of a question that names none.}
  family:
    default: B
    choices: [A, B, C, D]
    description: The task family of a question that names none. Only B gets NONE and ABSTAIN.
  scope: {default: own_questions, description: The name that reports give the release.}
  model: {default: jev-latest, description: The `model` in each request's body.}
  version: {default: "1.0", description: The release's version.}
