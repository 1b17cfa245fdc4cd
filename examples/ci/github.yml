# Copy to .github/workflows/tests.yml, and put your own set-up and test command in.
name: tests

on:
  schedule:
    - cron: "17 2 * * *"
  # A schedule runs only on the default branch. Start other branches' recordings with this.
  workflow_dispatch:
  pull_request:

jobs:
  record:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: ./ci/set-up # Installs your dependencies, and rtrace.
      - run: rtrace run --sudo --index "$RUNNER_TEMP/$SHARD.index" --affected --shard "$SHARD/4" -- python -m pytest
        env:
          SHARD: ${{ matrix.shard }}
      # Failed tests are worth recording too.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/*.index

  merge:
    needs: record
    if: ${{ !cancelled() && github.event_name != 'pull_request' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: ./ci/set-up
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - run: rtrace merge "$RUNNER_TEMP"/shards/*.index -o .rtrace/index
      - uses: actions/cache/save@v4
        with:
          path: .rtrace/index
          key: rtrace:${{ github.ref_name }}:${{ github.run_id }}-${{ github.run_attempt }}

  # Picks the index once, so that every shard splits the tests in the same way.
  index:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    outputs:
      key: ${{ steps.newest.outputs.cache-matched-key }}
    steps:
      - id: newest
        uses: actions/cache/restore@v4
        with:
          path: .rtrace/index
          key: rtrace:${{ github.base_ref }}:newest
          restore-keys: "rtrace:${{ github.base_ref }}:"
          lookup-only: true

  select:
    needs: index
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - run: ./ci/set-up
      - if: needs.index.outputs.key != ''
        uses: actions/cache/restore@v4
        with:
          path: .rtrace/index
          key: ${{ needs.index.outputs.key }}
          fail-on-cache-miss: true
      - run: rtrace select --shard "$SHARD/2" --order risk --on-first-failure "$ALARM" -- python -m pytest
        env:
          ALARM: printf '\n::error title=First failure::%s\n' "$RTRACE_FAILED_TEST"
          SHARD: ${{ matrix.shard }}
