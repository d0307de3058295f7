# For a kernel repository's tags and pull requests; .github/examples/kbench.yml calls it.
# Building a kernel runs its code, so the jobs that build can write nothing.
name: kbench

on:
  workflow_call:
    inputs:
      tree:
        description: The URL of the kernel tree, if it is not the calling repository.
        type: string
        default: ""
      rev:
        description: What to measure, if not the event's tag, commit or pull request.
        type: string
        default: ""
      base:
        description: The baseline, if not the nearest earlier tag or the merge base.
        type: string
        default: ""
      runner:
        description: The label of the runner that measures. A fork always gets a hosted one.
        type: string
        default: ubuntu-24.04
      time-limit:
        description: Seconds after which a search goes on in a further job.
        type: number
        default: 16200
      require-tested:
        description: Fail if no scenario runs the code that the change alters.
        type: boolean
        default: false
      exec:
        description: A script or program of the repository to time, in place of the default suites.
        type: string
        default: ""
      exec-setup:
        description: A script that runs before it, and is not timed.
        type: string
        default: ""
      programs:
        description: The runner's programs that they run, separated by spaces.
        type: string
        default: ""
      packages:
        description: The Ubuntu packages of those programs, for a hosted runner.
        type: string
        default: ""
      results-branch:
        description: The branch that keeps the results.
        type: string
        default: kbench-results
    secrets:
      kbench-token:
        description: A token that can read kbench's repository, if that is private.
        required: false

permissions: {}

# One group for each revision: a group drops all but one waiting run.
concurrency:
  group: kbench-${{ github.ref }}-${{ inputs.rev }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  KBENCH_REPO: ${{ inputs.tree }}
  KBENCH_BRANCH: ${{ inputs.results-branch }}
  KBENCH_TIME_LIMIT: ${{ inputs.time-limit }}
  KBENCH_EXEC: ${{ inputs.exec }}
  KBENCH_EXEC_SETUP: ${{ inputs.exec-setup }}
  KBENCH_PROGRAM: ${{ inputs.programs }}
  MORE_PACKAGES: ${{ inputs.packages }}
  REV: ${{ inputs.rev || github.event.pull_request.head.sha || github.sha }}
  BASE: ${{ inputs.base || github.event.pull_request.base.sha }}
  # Reviews and their comments start a run on a pull request's head too.
  MERGE_BASE: ${{ github.event.pull_request && '--merge-base' || '' }}

jobs:
  measure:
    # That event would give a fork's code the default branch's cache.
    if: github.event_name != 'pull_request_target'
    runs-on: >-
      ${{ (!github.event.pull_request
      || github.event.pull_request.head.repo.full_name == github.repository)
      && inputs.runner || 'ubuntu-24.04' }}
    permissions:
      contents: read
    outputs:
      new: ${{ steps.keep.outputs.new }}
      unfinished: ${{ steps.keep.outputs.unfinished }}
    steps:
      - name: Check out kbench
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.kbench-token || github.token }}
          path: kbench
          persist-credentials: false
      - uses: ./kbench/.github/actions/prepare
      - name: Compare and bisect
        timeout-minutes: 330
        uses: ./kbench/.github/actions/ci
        with:
          require-tested: ${{ inputs.require-tested }}
      - id: keep
        if: ${{ !cancelled() }}
        uses: ./kbench/.github/actions/keep
        with:
          cache: ${{ github.ref_name == github.event.repository.default_branch || github.event_name == 'schedule' }}

  resume:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.unfinished == 'true' }}
    runs-on: >-
      ${{ (!github.event.pull_request
      || github.event.pull_request.head.repo.full_name == github.repository)
      && inputs.runner || 'ubuntu-24.04' }}
    permissions:
      contents: read
    steps:
      - name: Check out kbench
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.kbench-token || github.token }}
          path: kbench
          persist-credentials: false
      - uses: ./kbench/.github/actions/prepare
        with:
          resume: true
      - name: Go on bisecting
        timeout-minutes: 330
        uses: ./kbench/.github/actions/ci
        with:
          require-tested: ${{ inputs.require-tested }}
      - if: ${{ !cancelled() }}
        uses: ./kbench/.github/actions/keep
        with:
          cache: false

  # No pull request's results reach the history.
  publish:
    needs: [measure, resume]
    if: ${{ !cancelled() && needs.measure.outputs.new && !github.event.pull_request }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # the results branch
      issues: write # a regression whose culprit has no pull request
      pull-requests: write # the culprit's pull request
    steps:
      - name: Check out kbench
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.kbench-token || github.token }}
          path: kbench
          persist-credentials: false
      - uses: ./kbench/.github/actions/publish
        with:
          site: ${{ needs.measure.outputs.new }}

  # A fork's token cannot write; comment.yml serves those.
  comment:
    needs: [measure, resume]
    if: >-
      !cancelled() && needs.measure.outputs.new == 'true' && github.event_name == 'pull_request'
      && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write # the comment
    steps:
      - name: Check out kbench
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.kbench-token || github.token }}
          path: kbench
          persist-credentials: false
      - uses: ./kbench/.github/actions/install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: kbench-results
          path: ${{ runner.temp }}/results
      - name: Comment
        run: kbench comment --new
        env:
          GITHUB_TOKEN: ${{ github.token }}
          KBENCH_PR: ${{ github.event.pull_request.number }}
