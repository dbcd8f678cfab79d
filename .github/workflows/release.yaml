name: Release
on:
  push:
    tags: ["v*"]
concurrency: release
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: npm run release:guard -- --tag "$GITHUB_REF_NAME"
      - name: Install crane and cosign
        run: |
          micromamba create --yes --prefix "$RUNNER_TEMP/tools" --override-channels --channel conda-forge crane=0.21.6 cosign=3.0.4
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      - name: Publish the image, then the bundle and the charts
        id: publish
        env:
          TOKEN: ${{ github.token }}
        run: |
          crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          npm run release:publish -- --registry "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          image=$(head -n 1 build/release/published.txt)
          printf 'name=%s\ndigest=%s\n' "${image%@*}" "${image#*@}" >> "$GITHUB_OUTPUT"
      - name: Sign, and verify the signatures
        working-directory: build/release
        run: |
          signer=(--certificate-identity "$GITHUB_SERVER_URL/$GITHUB_WORKFLOW_REF" --certificate-oidc-issuer https://token.actions.githubusercontent.com)
          while read -r artifact; do
            cosign sign --yes "$artifact"
            cosign verify "${signer[@]}" "$artifact"
          done < published.txt
          image=$(head -n 1 published.txt)
          cosign attest --yes --type cyclonedx --predicate keelson.cdx.json "$image"
          cosign verify-attestation "${signer[@]}" --type cyclonedx "$image" > /dev/null
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          cosign verify-blob "${signer[@]}" --bundle SHA256SUMS.sigstore.json SHA256SUMS
      - name: Provenance of the image
        uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with:
          subject-name: ${{ steps.publish.outputs.name }}
          subject-digest: ${{ steps.publish.outputs.digest }}
          push-to-registry: true
          create-storage-record: false
      - name: Provenance of the files
        uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with:
          subject-checksums: build/release/SHA256SUMS
      - name: Create the release, which fails if it exists
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mapfile -t files < <(find build/release -maxdepth 1 -type f)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "${files[@]}"
