"""The `run` command: send each case to a model, save the replies and score them.

`command` calls these steps in order:

1. `plan` lists the requests, which `prompting`, `few_shot` and `pattern_replies` build.
2. `run_directory` opens the run's log, and `resuming` decides which saved replies are still valid.
3. `dispatcher` sends the other requests, through `scheduler`, to the provider that `providers`
   resolves. `secrets` redacts API keys.
4. `results` writes the predictions, and builds the report's `meta`, with costs from `usage`.
"""
