# Copy this to .github/workflows/. For OWNER/engramgate@COMMIT, name the repository from which you
# have engramgate, and a commit to pin. That repository's action.yml describes the inputs.
name: memory gate
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .  # your project, or whatever starts your service
      - id: gate
        uses: OWNER/engramgate@COMMIT
        with:
          target: tests/memory_adapter.py:Placeholder
          budget: quick
      - uses: actions/upload-artifact@v4
        if: always() && steps.gate.outputs.report != ''
        with:
          name: gate-report
          path: ${{ steps.gate.outputs.report }}
