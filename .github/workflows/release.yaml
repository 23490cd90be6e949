# Publishes the version in metalshard/__init__.py. The workflow makes the tag itself, because the tagged
# kustomization.yaml has to hold the digest of the image that is built here.
name: Release

on: workflow_dispatch

concurrency: release

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      id-token: write
      packages: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - uses: anchore/sbom-action/download-syft@e22c389904149dbc22b58101806040fa8d37a610 # v0.24.0

      - name: Install, and refuse a version that is already out
        run: |
          make .venv/installed
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          version=$(.venv/bin/hatchling version)
          if git ls-remote --exit-code --tags origin "v$version"; then
            echo "v$version is released: raise __version__" >&2
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"

      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        # buildah, cosign, helm and syft all read Docker's logins.
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"

      - name: Push the three images, each naming the digest of the one before
        run: |
          push() {
            buildah push --quiet --digestfile "$RUNNER_TEMP/digest" "$1" >&2 && echo "$1@$(cat "$RUNNER_TEMP/digest")"
          }
          deploy/build-image "$REPOSITORY:$VERSION"
          image=$(push "$REPOSITORY:$VERSION")
          flags=(--out dist --image "$image")
          for part in bundle catalog; do
            shardctl release "${flags[@]}"
            buildah build --timestamp 0 --tag "$REPOSITORY-$part:$VERSION" "dist/olm/$part"
            pushed=$(push "$REPOSITORY-$part:$VERSION")
            flags+=("--$part-image" "$pushed")
            cosign sign --yes "$pushed"
          done
          shardctl release "${flags[@]}"
          cosign sign --yes "$image"
          echo "IMAGE=$image" >> "$GITHUB_ENV"

      - name: Attest the SBOM
        run: |
          syft scan "registry:$IMAGE" --output spdx-json=dist/sbom.spdx.json
          cosign attest --yes --type spdxjson --predicate dist/sbom.spdx.json "$IMAGE"

      - name: Push the chart
        run: |
          helm push "dist/metalshard-$VERSION.tgz" "oci://$REPOSITORY/charts" 2>&1 | tee "$RUNNER_TEMP/pushed"
          cosign sign --yes "$REPOSITORY/charts/metalshard@$(sed -n 's/^Digest: //p' "$RUNNER_TEMP/pushed")"

      - name: Tag a commit that pins the image, and publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          shardctl release --refresh --image "$IMAGE"
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Pin the image of v$VERSION" kustomization.yaml
          git push origin "HEAD:refs/tags/v$VERSION"
          cd dist
          tar -czf olm.tar.gz olm
          sha256sum olm.tar.gz sbom.spdx.json >> SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          gh release create "v$VERSION" --verify-tag --generate-notes ./*.yaml ./*.tgz ./*.json olm.tar.gz SHA256SUMS
