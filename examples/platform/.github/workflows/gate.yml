# Make this job a required check. Put the address of pytest-argocd-lab in place of OWNER and SHA.
name: gate
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: |
          pip install git+https://github.com/OWNER/pytest-argocd-lab@SHA
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - id: gate
        name: Show the change, sync it, and apply the rules
        run: |
          # `diff` only informs. `check` decides, and lets the faults of the base branch pass.
          argocd-lab diff --from "origin/$GITHUB_BASE_REF" --into "$GITHUB_BASE_REF" --github || true
          argocd-lab check --from "origin/$GITHUB_BASE_REF" --into "$GITHUB_BASE_REF" --github
          pytest
