name: test

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_call:
    inputs:
      target:
        type: string
        required: true

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The servers need root on Debian, and namespaces of their own. The node also needs a cgroup above the container's.
    container:
      image: rust:bookworm
      options: --privileged --cgroupns=host
    env:
      TARGET: ${{ inputs.target || (github.event_name == 'schedule' && 'test-all') || 'test' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: apt-get update && apt-get install --yes python3-venv
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/use-rust
      - run: .ci/run "$TARGET"
        env:
          READY_NUGET: ${{ env.TARGET == 'test-all' && '1' || '' }}
