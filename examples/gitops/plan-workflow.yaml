# A GitHub workflow that posts `keelson plan` on each pull request, and fails unless the plan is safe.
# It expects the tarball that `npm pack` makes in tools/, and a kubeconfig in the secret PLAN_KUBECONFIG.
name: plan
on:
  pull_request:
    paths: [manifests/**]
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    runs-on: ubuntu-latest
    # A dry run needs the right to write, so keep the kubeconfig in an environment that only trusted people can run in.
    environment: plan
    steps:
      # This checks out the merge of the pull request. Its first parent is the branch that it goes into.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { fetch-depth: 2, persist-credentials: false }
      - run: npm install --global ./tools/keelson-0.2.0.tgz
      - name: Plan
        env:
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
          CONTENT: ${{ secrets.PLAN_KUBECONFIG }}
        run: |
          printenv CONTENT > "$KUBECONFIG"
          keelson plan -f manifests --base 'git:HEAD^1:manifests' -o markdown > plan.md
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        # With no plan, the comment of an earlier commit must not stand.
        run: |
          [ -s plan.md ] || echo "**Keelson plan: failed.** The log of this workflow says why." > plan.md
          gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
