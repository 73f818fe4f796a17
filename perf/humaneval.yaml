name: humaneval
version: "1"
id: task_id
visible: [prompt]
metrics:
  passed:
    type: code_tests
    prediction: solution
    program: "{{ prompt }}{{ prediction }}\n{{ test }}\ncheck({{ entry_point }})"
    reference: canonical_solution
