name: urgency
version: "1.0"
notice: Model-written sample. Not for clinical use.
visible: [text]
labels: [home, clinic]
slices: [ward]
metrics:
  accuracy: {type: exact_match, gold: level, prediction: answer}
extract:
  prediction: {answer: auto}
published: {repository: lab/urgency, splits: {test: test.jsonl}}
