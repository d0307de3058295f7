name: Prepare to measure
description: >-
  Installs kbench, checks out this repository in project/, and brings the results and the cache.
  A self-hosted runner has its packages, its access to KVM and its cache already.

inputs:
  resume:
    description: Go on from the results of this run's earlier job, and not from the branch.
    default: "false"

runs:
  using: composite
  steps:
    - name: Install packages, and open KVM and the sandbox to this user
      if: runner.environment == 'github-hosted'
      shell: bash
      run: |
        kbench/scripts/install-packages.sh run
        kbench/scripts/allow-sandbox.sh
        if [ -e /dev/kvm ]; then
          echo 'KERNEL=="kvm", MODE="0666"' | sudo tee /etc/udev/rules.d/99-kbench.rules
          sudo udevadm control --reload-rules
          sudo udevadm trigger --settle --name-match=kvm
        fi
        echo "KBENCH_CACHE_LIMIT_GB=8" >>"$GITHUB_ENV"
    - uses: ./kbench/.github/actions/install
    # Nothing of a pull request is checked out: kbench fetches its commits into the cache.
    - name: Check out this repository, for kbench.toml and the files that it names
      uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        ref: ${{ github.event.pull_request.base.sha }}
        path: project
        persist-credentials: false
    - name: Restore ccache and the built kernels
      if: runner.environment == 'github-hosted'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: |
          ~/.cache/kbench/kbench-ccache
          ~/.cache/kbench/commits
          ~/.cache/kbench/kernels
          ~/.cache/kbench/modules
          ~/.cache/kbench/readings
          ~/.cache/kbench/searches
        key: kbench-${{ github.run_id }}-
        restore-keys: kbench-
    - name: Pull the results
      if: inputs.resume != 'true'
      shell: bash
      run: kbench results pull
      env:
        GITHUB_TOKEN: ${{ github.token }}
    - name: Take over the earlier job's results
      if: inputs.resume == 'true'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: kbench-results
        path: ${{ runner.temp }}/results
