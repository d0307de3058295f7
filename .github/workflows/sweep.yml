# Measures a range of tags of the tree in the variable KBENCH_TREE, on several runners at once.
name: sweep

on:
  workflow_dispatch:
    inputs:
      range:
        description: The tags, such as v4.0..v6.1
        required: true
      shards:
        description: How many runners share them
        type: number
        default: 8
      meter:
        description: Only modelled times compare across runners
        type: choice
        options: [model, kvm]
        default: model
      releases-only:
        description: Leave out release candidates and stable updates
        type: boolean
        default: true

permissions: {}

jobs:
  plan:
    if: vars.KBENCH_TREE
    runs-on: ubuntu-24.04
    outputs:
      shards: ${{ steps.count.outputs.shards }}
    steps:
      - id: count
        run: |
          if ! [[ $SHARDS =~ ^[1-9][0-9]{0,2}$ ]] || ((SHARDS > 256)); then
            echo "::error::shards must be from 1 to 256, which is all that a matrix holds"
            exit 2
          fi
          echo "shards=[$(seq -s , "$SHARDS")]" >>"$GITHUB_OUTPUT"
        env:
          SHARDS: ${{ inputs.shards }}

  measure:
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    runs-on: ${{ vars.KBENCH_RUNS_ON || 'ubuntu-24.04' }}
    permissions:
      contents: read
    steps:
      - name: Check out kbench
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: kbench
          persist-credentials: false
      - uses: ./kbench/.github/actions/prepare
      - name: Measure this runner's share
        working-directory: project
        timeout-minutes: 330
        run: kbench sweep --shard "$SHARD" ${ONLY:+"$ONLY"} -- "$RANGE"
        env:
          KBENCH_REPO: ${{ vars.KBENCH_TREE }}
          KBENCH_METER: ${{ inputs.meter }}
          RANGE: ${{ inputs.range }}
          SHARD: ${{ matrix.shard }}/${{ inputs.shards }}
          ONLY: ${{ inputs.releases-only && '--releases-only' || '' }}
      - if: ${{ !cancelled() }}
        uses: ./kbench/.github/actions/keep
        with:
          artifact: kbench-results-${{ matrix.shard }}
          cache: false

  merge:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # the results branch
    steps:
      - name: Check out kbench
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: kbench
          persist-credentials: false
      - uses: ./kbench/.github/actions/publish
        with:
          shards: true

  pages:
    needs: merge
    if: ${{ !cancelled() && vars.KBENCH_PAGES == 'true' }}
    uses: ./.github/workflows/pages.yml
    permissions:
      contents: write # the site's branch
      pages: write # the request to serve it
