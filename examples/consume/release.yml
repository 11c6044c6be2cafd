# Copy this GitHub Actions workflow to .github/workflows/ in the repository that has the recipe.
# It needs the secret SIGNING_KEY and the file release.pub, both from `buildctl keygen release`.
# It also needs buildctl.lock, from `buildctl lock ./greet`.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

env:
  RECIPE: ./greet
  NAME: greet
  # A repository's name must be in lower case.
  REMOTE: oci://ghcr.io/your-team/bundles
  BUILDCTL_REGISTRY_USERNAME: ${{ github.actor }}
  BUILDCTL_REGISTRY_PASSWORD: ${{ secrets.GITHUB_TOKEN }}

jobs:
  release:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        arch: [aarch64, x86_64]
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Install
        # The variable is what you give pip to install buildctl. Pin it, since it decides the bytes.
        env:
          BUILDCTL: ${{ vars.BUILDCTL_REQUIREMENT }}
        run: pipx install "$BUILDCTL"
      - name: Build
        run: buildctl build "$RECIPE" --arch "$ARCH" --locked --cache "$REMOTE-cache"
      - name: Publish
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
        run: buildctl publish dist/*.tar.zst --to "$REMOTE" --key <(printenv SIGNING_KEY)
      - name: Pull it as a user will
        run: buildctl pull "$NAME" --from "$REMOTE" --arch "$ARCH" --key release.pub --out pulled
