name: llmreg
description: Run an llmreg suite, compare it with the base branch or the baseline, and fail on a regression.

inputs:
  package:
    description: What pip installs llmreg from, such as a git URL or a wheel. The default is this action's own copy.
    default: ""
  config:
    description: Suite files or globs, one on each line, if not test_suite.yaml or evals/test_suite.yaml.
    default: ""
  suite:
    description: The suite to run.
    default: all
  tag:
    description: Run only the cases with this tag.
    default: ""
  refresh:
    description: Ask the models again instead of replaying cached answers.
    default: "false"
  against:
    description: On a pull request or in a merge queue, also run the base's version, so that only what the change broke blocks.
    default: "true"
  max-cost:
    description: The most that the run may spend on all its suite files, in dollars.
    default: ""
  name:
    description: Tells the cache, artifact and comment of one use of this action from another's.
    default: llmreg
  comment:
    description: Keep one pull-request comment up to date. Needs the pull-requests write permission.
    default: "true"
  github-token:
    description: The token for the comment.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install llmreg
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        if [ -z "$PACKAGE" ] && [ ! -f "$GITHUB_ACTION_PATH/pyproject.toml" ]; then
          command -v llmreg && exit 0
          echo "::error::Set the action's 'package' input to where llmreg is installed from."
          exit 1
        fi
        python -m pip install --quiet "${PACKAGE:-$GITHUB_ACTION_PATH}"

    - name: Restore the cache and the history
      uses: actions/cache/restore@v6
      with:
        path: |
          .llmreg
          reports/history.jsonl
        key: ${{ inputs.name }}:${{ github.run_id }}-${{ github.run_attempt }}
        # No name holds a colon, so this matches no other name that starts with this one.
        restore-keys: "${{ inputs.name }}:"

    - name: Run the suite
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        SUITE: ${{ inputs.suite }}
        TAG: ${{ inputs.tag }}
        REFRESH: ${{ inputs.refresh }}
        AGAINST: ${{ inputs.against }}
        MAX_COST: ${{ inputs.max-cost }}
        FORK: ${{ github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
        ACTOR: ${{ github.event.pull_request && github.actor }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
      run: |
        flags=(--suite "$SUITE")
        old=""
        while read -r file; do
          [ -z "$file" ] || flags+=(--config "$file")
        done <<< "$CONFIG"
        [ -z "$TAG" ] || flags+=(--tag "$TAG")
        if [ -n "${GITHUB_BASE_REF:-}" ]; then
          # The base branch's baseline, so that a pull request cannot quietly replace it.
          git rev-parse --verify --quiet "origin/$GITHUB_BASE_REF" > /dev/null ||
            git fetch --quiet --depth=1 origin "+refs/heads/$GITHUB_BASE_REF:refs/remotes/origin/$GITHUB_BASE_REF"
          flags+=(--baseline-ref "origin/$GITHUB_BASE_REF")
          old="origin/$GITHUB_BASE_REF"
          if [[ "${GITHUB_REF:-}" == refs/pull/*/merge && "$(git rev-parse HEAD)" = "${GITHUB_SHA:-}" ]]; then
            # The base may have moved since GitHub made this merge, and its later commits are not this change's doing.
            merged_into=$(git cat-file commit HEAD | awk '$1 == "parent" && !seen++ { print $2 }')
            if [ "$AGAINST" != false ] && [ "$merged_into" != "$(git rev-parse "$old")" ]; then
              git cat-file -e "$merged_into" 2> /dev/null || git fetch --quiet --depth=1 origin "$merged_into"
              old="$merged_into"
            fi
          fi
        elif [ -n "$QUEUE_BASE" ]; then
          # In a merge queue, the baseline of the commit that this one is to follow.
          git cat-file -e "$QUEUE_BASE" 2> /dev/null || git fetch --quiet --depth=1 origin "$QUEUE_BASE"
          flags+=(--baseline-ref "$QUEUE_BASE")
          old="$QUEUE_BASE"
        fi
        printf '%s\n' "${flags[@]}" > "$RUNNER_TEMP/llmreg-flags"
        [ -z "$old" ] || [ "$AGAINST" = false ] || flags+=(--against "$old")
        [ -z "$MAX_COST" ] || flags+=(--max-cost "$MAX_COST")
        if [ "$FORK" = true ] || [ "$ACTOR" = "dependabot[bot]" ]; then
          # These get no secrets. What they left unchanged replays from the cache; the rest is inconclusive.
          flags+=(--offline)
        elif [ "$REFRESH" = true ]; then
          flags+=(--refresh)
        fi
        llmreg run "${flags[@]}" --report-only --html --junit reports/junit.xml

    - name: Save the cache and the history
      if: always()
      uses: actions/cache/save@v6
      with:
        path: |
          .llmreg
          reports/history.jsonl
        key: ${{ inputs.name }}:${{ github.run_id }}-${{ github.run_attempt }}

    - name: Upload the reports
      if: always()
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}-reports
        path: reports/
        overwrite: true

    - name: Comment on the pull request
      if: inputs.comment == 'true' && github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      continue-on-error: true
      env:
        GH_TOKEN: ${{ inputs.github-token }}
        NUMBER: ${{ github.event.pull_request.number }}
        MARKER: <!-- llmreg ${{ inputs.name }} -->
      run: |
        body="$RUNNER_TEMP/llmreg-comment.md"
        { echo "$MARKER"; cat reports/current.md; } > "$body"
        issues="repos/$GITHUB_REPOSITORY/issues"
        ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARKER))) | .id'
        id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
        if [ -n "$id" ]; then
          gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$body"
        else
          gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$body"
        fi

    - name: Gate
      shell: bash
      run: |
        flags=()
        while IFS= read -r flag; do flags+=("$flag"); done < "$RUNNER_TEMP/llmreg-flags"
        llmreg check-thresholds "${flags[@]}"
