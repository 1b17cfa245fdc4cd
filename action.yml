name: rtrace
description: Restores the index of the target branch, runs the affected tests, and says why in the job's summary.

inputs:
  command:
    description: The test command, as it was recorded. A shell splits it into words.
    required: true
  flags:
    description: More flags for `rtrace select`, such as `--shard 1/2 --order risk`.
    default: ""
  key:
    description: The cache key of the index. Give all shards the same one. The default is the target branch's newest.
    default: ""

runs:
  using: composite
  steps:
    # An index that came with the pull request's own files is not to be trusted.
    - run: rm -rf .rtrace
      shell: bash
    - uses: actions/cache/restore@v4
      with:
        path: .rtrace/index
        key: ${{ inputs.key || format('rtrace:{0}:newest', github.base_ref || github.ref_name) }}
        restore-keys: ${{ inputs.key || format('rtrace:{0}:', github.base_ref || github.ref_name) }}
    - run: eval "rtrace select --summary \"\$GITHUB_STEP_SUMMARY\" $SELECT_FLAGS -- $TEST_COMMAND"
      shell: bash
      env:
        SELECT_FLAGS: ${{ inputs.flags }}
        TEST_COMMAND: ${{ inputs.command }}
