name: benchrun check
description: Gate a benchmark's release, with annotations and a step summary.
inputs:
  path:
    description: The directory that holds release.yaml.
    default: "."
  arguments:
    description: More arguments for `benchrun check`, separated by spaces or lines, such as --strict.
    default: ""
  install:
    description: More for pip to install, separated by spaces or lines, such as the path of your plugin.
    default: ""
  base:
    description: >-
      The commit, branch or tag to compare with. The default is the base of a pull request or a
      merge queue, and none for other events.
    default: ""
  python-version:
    description: The Python that runs benchrun. `--embeddings` requires 3.14.
    default: "3.15"
  lock-key:
    description: The secret that private splits are locked with.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INSTALL: ${{ inputs.install }}
      run: |
        # An environment of its own leaves the Python of the job's other steps as it was.
        home="$(mktemp -d "$RUNNER_TEMP/benchrun.XXXXXX")"
        "$PYTHON" -m venv "$home"
        python="$home/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$home/Scripts/python.exe"; fi
        # With -d '', read takes every line, and then fails at the end of the text.
        IFS=$' \t\r\n' read -d '' -ra more <<< "$INSTALL" || true
        "$python" -m pip install --quiet "${GITHUB_ACTION_PATH}[parquet,xlsx]" "${more[@]}"
        echo "python=$python" >> "$GITHUB_OUTPUT"
    - id: base
      shell: bash
      env:
        RELEASE: ${{ inputs.path }}
        BASE: ${{ inputs.base || github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
      run: |
        if [ -z "$BASE" ]; then exit 0; fi
        if [ ! -d "$RELEASE" ]; then RELEASE="$(dirname -- "$RELEASE")"; fi
        cd -- "$RELEASE" || exit
        if ! commit="$(git rev-parse --verify --quiet --end-of-options "$BASE^{commit}")"; then
          # --depth would truncate the history of a full clone, which later steps may need.
          options=(--quiet --no-tags)
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then options+=(--depth=1); fi
          if ! git fetch "${options[@]}" --end-of-options origin "${BASE#origin/}"; then
            echo "::error::cannot fetch the base revision; check out with fetch-depth: 0"
            exit 2
          fi
          commit="$(git rev-parse --verify "FETCH_HEAD^{commit}")"
        fi
        echo "commit=$commit" >> "$GITHUB_OUTPUT"
        # A later step that runs `pytest release.yaml` compares with the same commit.
        echo "BENCHRUN_BASE=$commit" >> "$GITHUB_ENV"
    - shell: bash
      env:
        BASE: ${{ steps.base.outputs.commit }}
        PYTHON: ${{ steps.install.outputs.python }}
        RELEASE: ${{ inputs.path }}
        ARGUMENTS: ${{ inputs.arguments }}
        LOCK_KEY: ${{ inputs.lock-key }}
      run: |
        export BENCHRUN_LOCK_KEY="${LOCK_KEY:-${BENCHRUN_LOCK_KEY:-}}"
        IFS=$' \t\r\n' read -d '' -ra more <<< "$ARGUMENTS" || true
        if [ -n "$BASE" ]; then more+=(--base "$BASE"); fi
        summary="$(mktemp -d)/summary.md"
        status=0
        # With -P, a `benchrun` directory in the pull request cannot replace the installed package.
        "$PYTHON" -P -m benchrun check "$RELEASE" --format github --output - --output "$summary" \
          "${more[@]}" || status=$?
        if [ -f "$summary" ]; then cat "$summary" >> "$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
