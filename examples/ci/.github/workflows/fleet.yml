# Keep every secret in an environment, and none in the repository, where any branch's workflow could read it.
#   "preview", with required reviewers:       PREVIEWER_PULUMI_TOKEN and PREVIEWER_KUBECONFIG (see rbac/previewer.yaml)
#   "production", for the branch main alone:  DEPLOYER_PULUMI_TOKEN and DEPLOYER_KUBECONFIG (see rbac/deployer.yaml)
# For TPUs, set the variables GOOGLE_PROJECT and GOOGLE_IDENTITY_PROVIDER, and GOOGLE_SERVICE_ACCOUNT in each environment.
# The jobs then sign in to Google with GitHub's own identity, and no key (see docs/google-credentials.md).
name: fleet

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]
  schedule:
    - cron: "17 6 * * *"

permissions:
  contents: read

env:
  STACK: production
  GOOGLE_PROJECT: ${{ vars.GOOGLE_PROJECT }}

jobs:
  test:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - run: npm ci
      - run: npx compute-fleet sandbox -- sh test.sh

  preview:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    # A preview runs the pull request's code, so someone reads that first.
    environment: preview
    permissions: { contents: read, id-token: write }
    env:
      KUBECONFIG: ${{ github.workspace }}/../kubeconfig
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - uses: pulumi/actions@v6
      - run: npm ci
      - uses: google-github-actions/auth@v2
        if: vars.GOOGLE_PROJECT
        with:
          workload_identity_provider: ${{ vars.GOOGLE_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
      - run: printenv CONTENT > "$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.PREVIEWER_KUBECONFIG }}
      - run: pulumi preview --json --show-sames --stack "$STACK" > "$RUNNER_TEMP/preview.json"
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PREVIEWER_PULUMI_TOKEN }}
      # It also explains a preview that failed. A loss fails it, until the pull request has the label "allow-losses".
      - run: npx compute-fleet review "$RUNNER_TEMP/preview.json" --markdown ${ALLOW:+--allow "$ALLOW"} >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
        env:
          ALLOW: ${{ contains(github.event.pull_request.labels.*.name, 'allow-losses') && 'losses' || '' }}

  deploy:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: production
    # A running deployment is never cancelled, and the drift check waits for it.
    concurrency: production
    permissions: { contents: read, id-token: write }
    env:
      KUBECONFIG: ${{ github.workspace }}/../kubeconfig
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - uses: pulumi/actions@v6
      - run: npm ci
      - uses: google-github-actions/auth@v2
        if: vars.GOOGLE_PROJECT
        with:
          workload_identity_provider: ${{ vars.GOOGLE_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
      - run: printenv CONTENT > "$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.DEPLOYER_KUBECONFIG }}
      - run: pulumi preview --json --show-sames --refresh --stack "$STACK" > "$RUNNER_TEMP/preview.json"
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.DEPLOYER_PULUMI_TOKEN }}
      # The cluster may have changed since the pull request. A refusal stops the job here, before anything is applied.
      - run: npx compute-fleet review "$RUNNER_TEMP/preview.json" --allow losses
        if: ${{ !cancelled() }}
      - run: pulumi up --yes --refresh --stack "$STACK"
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.DEPLOYER_PULUMI_TOKEN }}

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    environment: production
    concurrency: production
    permissions: { contents: read, id-token: write }
    env:
      KUBECONFIG: ${{ github.workspace }}/../kubeconfig
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - uses: pulumi/actions@v6
      - run: npm ci
      - uses: google-github-actions/auth@v2
        if: vars.GOOGLE_PROJECT
        with:
          workload_identity_provider: ${{ vars.GOOGLE_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
      - run: printenv CONTENT > "$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.DEPLOYER_KUBECONFIG }}
      - run: npx compute-fleet repair --apply
      - run: pulumi preview --refresh --expect-no-changes --stack "$STACK"
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.DEPLOYER_PULUMI_TOKEN }}
      # Health: it needs the previewer's role beside the deployer's, and runs also when there is drift.
      - run: npx compute-fleet status
        if: ${{ !cancelled() }}
      # TPUs that cost money and that no stack runs.
      - run: npx compute-fleet tpus --project "$GOOGLE_PROJECT"
        if: ${{ !cancelled() && vars.GOOGLE_PROJECT }}
