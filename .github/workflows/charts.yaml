# Packages what a release would, and publishes nothing.
name: Charts
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  charts:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: npm run release:guard
      - run: npm run package
