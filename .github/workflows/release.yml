name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml
    with:
      target: test-all

  plugin:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: scripts/use-rust
      - run: scripts/dist --plugin
      - name: Check that the tag is the crate's version
        run: ls dist/pulumi-resource-ready-"$GITHUB_REF_NAME"-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*

  packages:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/dist --packages
        env:
          READY_NUGET: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/*

  release:
    needs: [test, plugin, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      # Go finds a module in a subdirectory by a tag that starts with that directory.
      - name: Tag the Go SDK
        run: gh api "repos/$GITHUB_REPOSITORY/git/refs" --field "ref=refs/tags/sdk/go/$GITHUB_REF_NAME" --field "sha=$GITHUB_SHA"
        env:
          GH_TOKEN: ${{ github.token }}
