# Fails a pull request that makes the agent worse or dearer. It expects experiment.toml at the repository's root.
# Set the repository's variable IPM_URL to ipm's git URL, and its secret OPENAI_API_KEY, or that of your model.
name: ipm
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      IPM_URL: ${{ vars.IPM_URL }}
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "git+$IPM_URL"
      - id: baseline
        uses: actions/cache/restore@v4
        with:
          path: trials
          key: ipm-${{ env.BASE }}
      - name: Measure the base branch
        if: steps.baseline.outputs.cache-hit != 'true'
        run: |
          git worktree add "$RUNNER_TEMP/base" "$BASE"
          ipm run "$RUNNER_TEMP/base/experiment.toml" --max-usd 5 --out trials/baseline
      - if: steps.baseline.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: trials
          key: ipm-${{ env.BASE }}
      - name: Measure the pull request
        run: ipm run experiment.toml --max-usd 5 --reuse trials/baseline --out trials/candidate
      - name: Compare
        run: >-
          ipm compare trials/baseline trials/candidate --max-loss 0.1 --max-cost-ratio 1.2 --format md
          >> "$GITHUB_STEP_SUMMARY"
