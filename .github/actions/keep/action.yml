name: Keep what was measured
description: Writes the step summary, hands the results on as an artifact, and saves the cache.

inputs:
  artifact:
    description: The artifact's name, which starts with kbench-results.
    default: kbench-results
  cache:
    description: Save the cache even if no further job needs it.
    default: "true"

outputs:
  unfinished:
    description: Whether a search met its time limit.
    value: ${{ steps.summary.outputs.unfinished }}
  new:
    description: Whether this job made any run.
    value: ${{ steps.summary.outputs.new }}

runs:
  using: composite
  steps:
    - name: Hand on the results, with the logs of failed commits
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/results
        overwrite: true
        retention-days: 14
    - name: Write the summary
      id: summary
      if: ${{ !cancelled() }}
      shell: bash
      run: kbench summary --new
    # GitHub keeps what a pull request saves from every other run.
    - name: Save ccache and the built kernels
      if: >-
        !cancelled() && runner.environment == 'github-hosted'
        && steps.summary.outputs.new == 'true'
        && (inputs.cache == 'true' || steps.summary.outputs.unfinished == 'true')
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: |
          ~/.cache/kbench/kbench-ccache
          ~/.cache/kbench/commits
          ~/.cache/kbench/kernels
          ~/.cache/kbench/modules
          ~/.cache/kbench/readings
          ~/.cache/kbench/searches
        key: kbench-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
