name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      REACH_SEEDS: "10"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Allow the user namespaces that the sandbox needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-all

  lessons:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        version: [3.5.2, 3.4.7, 3.3.14, 3.2.12]
        backend: [kind, embedded]
        include:
          - {backend: kind, timing: stock}
          - {backend: embedded, timing: fast}
    env:
      VERSION: ${{ matrix.version }}
      BACKEND: ${{ matrix.backend }}
      TIMING: ${{ matrix.timing }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - name: Allow the user namespaces that the sandbox needs
        if: matrix.backend == 'embedded'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the lessons
        run: >-
          argocd-lab matrix "$VERSION" --lab-backend "$BACKEND" --lab-timing "$TIMING"
          --out results -- -n 4
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: results-${{ matrix.backend }}-${{ matrix.version }}
          path: results

  report:
    needs: lessons
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          path: results
      - name: Merge the results into one page and one table
        run: argocd-lab report results -o report.html >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        with:
          name: report
          path: report.html
