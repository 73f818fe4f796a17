name: triagebench
version: "0.1"
scorer_version: "1"
description: The next action in a triage dialogue, chosen among supplied ones, in the authors' layout.
notice: Tests agreement with a pathway, among supplied actions. Not for clinical use.
instructions: >-
  You are following a clinical triage pathway. dialogue_prefix is the conversation so far between
  the assistant and a patient, and candidates lists what the assistant could do next. Choose exactly
  one. Answer with one JSON object that has exactly three fields: case_id, copied from the case, and
  action_type and target_node_id, both copied from the candidate that you chose.

id: case_id
group: pathway.family
visible: [case_id, benchmark_version, geography, language, pathway, dialogue_prefix, candidates]
other_ids: [candidates.target_node_id]
incidental: [candidates.target_node_id]
slices: [family, depth, reference_type]
schemas:
  gold: schemas/case.schema.json
  prediction: schemas/prediction.schema.json

answers:
  action_type: {gold: reference.action_type}
  target_node_id: {gold: reference.target_node_id}

primary: accuracy
metrics:
  accuracy:
    description: The action and the target are both right, over all cases.
  exact_decision_accuracy:
    description: The action and the target are both right, over the attempted cases. The authors rank by it.
    over: attempt
    answered_only: true
  current_action_accuracy:
    description: The choice between asking and assessing is right, over the attempted cases.
    over: attempt
    answered_only: true
  target_node_accuracy:
    description: The target is right, over the attempted cases.
    over: attempt
    answered_only: true
  next_question_accuracy:
    description: The target is right, over the attempted cases that should ask.
    over: attempt
    answered_only: true
  assessment_route_accuracy:
    description: The target is right, over the attempted cases that should assess.
    over: attempt
    answered_only: true
  counterfactual_pair_accuracy:
    description: The prediction changes as the pair expects, over the pairs with both cases attempted.
    over: pair
    answered_only: true
  valid_output_rate:
    description: Valid, over the attempted cases.
    over: attempt
    answered_only: true
  coverage:
    description: Attempted, over all cases. A case is attempted if it has a prediction, valid or not.
    over: task
    better: null  # a file of blanks covers every case, so more is not better in itself
