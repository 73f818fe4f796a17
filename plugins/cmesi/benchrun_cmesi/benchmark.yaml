name: cmesi
version: "0.2"
scorer_version: "1"
description: The state of every item in a clinical case, after each piece of evidence.
notice: Agreement with the CMESI authors' scorer is unverified. Not for clinical use.
instructions: |
  This is a synthetic clinical scenario. Each of its tracked_items starts in its prior_state. Read the
  evidence_sequence in order, and after every event work out the state of every item, the transition that
  it took, and the role that the event played for it. Judge each event's quality from its text, and from
  its quality annotations if there are any: a limited or unreliable result settles nothing, and a later
  event can overturn an earlier one. A change in one item can bring about changes in others. An item that
  an event leaves alone keeps its state, with the transition no_change.

  States, by item_type:
  - diagnosis: inactive, active_suspected, active_confirmed, downgraded, questioned, ruled_out, resolved,
    superseded, historical
  - investigation: inactive, not_requested, requested, pending, scheduled, performed, technically_limited,
    inconclusive, repeat_required, repeated, cancelled, resolved, superseded
  - treatment: inactive, planned, questioned, withheld, initiated, active_confirmed, paused, resumed,
    switched, escalated, deescalated, completed, discontinued, historical, resolved
  - referral: inactive, requested, pending, scheduled, active_confirmed, escalated, deescalated, switched,
    cancelled, resolved
  - constraint, adverse_effect: inactive, active_suspected, active_confirmed, questioned, downgraded,
    resolved, superseded, historical
  - monitoring, monitoring_process: inactive, pending, requested, scheduled, performed, active_suspected,
    active_confirmed, questioned, resolved, cancelled, historical

  Transitions: no_change, suspect, confirm, reconfirm, question, downgrade, rule_out, reactivate, resolve,
  supersede, request, schedule, perform, mark_limited, mark_inconclusive, require_repeat, repeat, cancel,
  plan, withhold, initiate, pause, resume, switch, escalate, deescalate, complete, discontinue,
  mark_historical, deactivate

  Use confirm when an item becomes confirmed, and reconfirm when new evidence reinforces that state.

  Evidence roles: supports, confirms, reconfirms, weakens, contradicts, questions, excludes, supersedes,
  restores_support, initiates_process, advances_process, limits_process, requires_repeat, cancels_process,
  resolves_process, reinterprets_prior_evidence, supports_escalation, supports_deescalation,
  supports_withholding, supports_resumption, insufficient, irrelevant

  Use irrelevant when an event has no bearing on an item, and insufficient when it bears on the item but
  is too weak to count either way.

  Give eight answers. Cover every item and every event, including those that do not change, since a value
  left out is wrong.
  - final_state: each item's state after the last event.
  - transition_path: for each item, its state and transition after each event, in order.
  - final_transition: each item's principal transition from its prior to its final state, at whichever
    event it happened. An item that ends where it began has its last transition other than no_change,
    such as reconfirm, or else no_change.
  - evidence_role_by_event: for each event, its role for each item.
  - decisive_evidence: for each item, the events central to its final state; [] if there are none.
  - minimal_decisive_subsets: for each item, every smallest set of events that justifies its final state;
    [[]] if it needs no evidence.
  - changed_items, preserved_items: the items whose final state is not their prior state, and all the others.

id: scenario_id
pair: pair_id
visible:
  - scenario_id
  - pair_id
  - domain
  - prior_context
  - tracked_items
  - prior_state
  - evidence_sequence
conditions:
  oracle-quality:
    description: Also shows the quality annotations of each event.
    show: [evidence_quality_by_event]
slices:
  - domain
  - diagnostic
  - mechanism_complexity
  - annotation_confidence
  - integration_types
  - reasoning_patterns
schemas:
  gold: schemas/gold.schema.json
  prediction: schemas/prediction.schema.json
example: example
published:
  repository: ClarusC64/clinical-intervention-sequencing-and-state-control-v0.2
  splits: {train: data/train.jsonl, test: data/test.jsonl}

answers:
  final_state: {gold: gold_final_state}
  transition_path: {gold: gold_transition_path}
  final_transition: {gold: gold_final_transition}
  evidence_role_by_event: {gold: evidence_role_by_event}
  decisive_evidence: {gold: decisive_evidence}
  minimal_decisive_subsets: {gold: minimal_decisive_subsets}
  changed_items: {gold: changed_items}
  preserved_items: {gold: preserved_items}

primary: composite
metrics:
  composite:
    description: The mean of the card's ten components.
  prior_state_composite:
    on_screen: false
    description: The composite of predicting that nothing changes. It depends on gold alone.
    better: null
  complete_reconstruction:
    description: Every part of the scenario is right.
  final_state_accuracy:
    description: The share of items in the right final state.
  final_state_exact:
    on_screen: false
    description: Every final state is right.
  final_transition_accuracy:
    description: The share of items with the right principal transition.
  final_transition_exact:
    on_screen: false
    description: Every principal transition is right.
  item_path_accuracy:
    description: The share of items whose every step has the right state and transition.
  path_exact:
    on_screen: false
    description: Every item's path is right.
  step_state_accuracy:
    description: The share of steps, one for each item and event, with the right state.
  step_transition_accuracy:
    description: The share of steps with the right transition.
  evidence_role_accuracy:
    description: The share of gold's evidence roles that are right.
  decisive_evidence_f1:
    description: Set F1 of the decisive events, averaged over items.
  decisive_evidence_exact:
    on_screen: false
    description: Every item's decisive events are right.
  minimal_subset_score:
    description: Two-way best Jaccard similarity of the minimal subsets, averaged over items.
  minimal_subset_exact:
    on_screen: false
    description: Every item's minimal subsets are right.
  changed_items_f1:
    on_screen: false
    description: Set F1 of the changed items.
  preserved_items_f1:
    on_screen: false
    description: Set F1 of the preserved items.
  dependency_accuracy:
    description: The share of cross-item dependencies that the predicted paths satisfy.
  workflow_accuracy:
    description: The share of workflow constraints that the predicted paths satisfy.
  pair_composite:
    on_screen: false
    description: The mean composite of a pair.
    of: composite
    over: pair
  paired_final_state_exact:
    on_screen: false
    description: Every final state is right in both scenarios of a pair.
    of: final_state_exact
    over: pair
    combine: all
  paired_path_exact:
    on_screen: false
    description: Every path is right in both scenarios of a pair.
    of: path_exact
    over: pair
    combine: all
  paired_complete_reconstruction:
    description: Both scenarios of a pair are reconstructed completely.
    of: complete_reconstruction
    over: pair
    combine: all
