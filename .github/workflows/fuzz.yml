name: Fuzz

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  fuzz:
    strategy:
      fail-fast: false
      matrix:
        target:
          - frames
          - packs
          - bundles
          - events
          - importers
          - opencode
          - gemini
          - copilot
          - atif
          - scripts
          - hooks
          - streams
          - shell
          - plans
          - words
          - setup
          - remotes
          - questions
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo install --locked cargo-fuzz
      - run: scripts/fuzz 1200 "$TARGET"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: fuzz/artifacts/
