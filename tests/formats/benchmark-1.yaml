name: urgency
version: 1.0
scorer_version: 2
description: How urgent is it?
instructions: Choose the level of care.
notice: Model-written sample. Not for clinical use.
id: case_id
prediction_id: id
group: site
pair: pair_id
repeat: run
visible: [description]
conditions:
  with-ward: {show: [ward], description: Also shows the ward.}
slices: [ward]
labels: [home, clinic, emergency]
options:
  style: {default: short, choices: [short, long]}
primary: accuracy
metrics:
  accuracy: {type: exact_match, gold: level, prediction: answer}
  macro_f1: {type: macro_f1, gold: level, prediction: answer}
  both: {of: accuracy, over: pair, combine: all}
