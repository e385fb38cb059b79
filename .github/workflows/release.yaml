# Publishes the image, both charts and the package from a tag. docs/development.md says how to set it up.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release

jobs:
  # What can be known to fail is found before the tests run, and before anything is published.
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: names
        name: Name the release
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          HAS_NPM_TOKEN: ${{ secrets.NPM_TOKEN != '' }}
        run: |
          fail() { echo "::error::$1"; exit 1; }
          version=${GITHUB_REF_NAME#v}
          [[ -n $REGISTRY ]] || fail "Set the repository's variable REGISTRY to the host of an OCI registry."
          [[ $HAS_NPM_TOKEN == true ]] || fail "Set the repository's secret NPM_TOKEN."
          [[ $(node -p 'require("./package.json").version') == "$version" ]] || fail "package.json is not at $version."
          for chart in charts/*/Chart.yaml; do
            grep -qxF "version: $version" "$chart" || fail "The version in $chart is not $version."
            grep -qxF "appVersion: \"$version\"" "$chart" || fail "The appVersion in $chart is not $version."
          done
          # An image's name must be in lower case.
          printf '%s\n' "version=$version" "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: plan
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: [plan, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    env:
      VERSION: ${{ needs.plan.outputs.version }}
      IMAGE: ${{ needs.plan.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      # The package holds the charts too, so they are pointed at the published image first.
      - name: Pack the charts and the package
        run: |
          sed -i "s|^  repository: towline$|  repository: $IMAGE|" charts/*/values.yaml
          sed -i "s|^agentChart: .*|agentChart: oci://$IMAGE/charts/towline-agent|" charts/hub/values.yaml
          for values in charts/*/values.yaml; do grep -qxF "  repository: $IMAGE" "$values"; done
          helm package charts/hub charts/agent --destination "$RUNNER_TEMP"
          npm pack --pack-destination "$RUNNER_TEMP"
      - name: Log in to the registry
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          helm registry login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
      # The Dockerfile runs nothing, so another architecture needs no emulator.
      - name: Publish the image
        run: |
          docker buildx create --use
          docker buildx build --push --platform linux/amd64,linux/arm64 --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
      - name: Publish the charts
        run: |
          for chart in agent hub; do helm push "$RUNNER_TEMP/towline-$chart-$VERSION.tgz" "oci://$IMAGE/charts"; done
      # Last, because npm takes a version only once, and the steps above can be run again.
      - name: Publish the package
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          if [[ $VERSION == *-* ]]; then tag=next; else tag=latest; fi
          npm publish "$RUNNER_TEMP/towline-$VERSION.tgz" --access public --tag "$tag"
