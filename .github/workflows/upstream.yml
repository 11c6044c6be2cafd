# Builds what the other tests cannot reach: upstream's git pins, the real NDK, ConanCenter, and the
# vendors' SDKs where secrets give them. docs/recipes.md says how to set it up.
name: upstream

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        # `tests` selects among the tests with the marker `upstream`. The runner has an NDK, and
        # names it in ANDROID_NDK_HOME.
        include:
          - {name: xnnpack, tests: test_xnnpack.py}
          - {name: tvm-runtime, tests: test_tvm_runtime.py}
          - {name: executorch-source, tests: test_executorch_from_source}
          - {name: android, tests: for_android}
          - {name: conancenter, tests: test_conancenter.py}
          - {name: qnn, tests: with_qnn, secret: QNN_SDK_URL, variable: QNN_SDK_ROOT}
          - {name: clml, tests: with_clml, secret: CLML_SDK_URL, variable: ADRENO_OPENCL}
          - {name: cann, tests: ascendc_with_cann, secret: CANN_SDK_URL, variable: ASCEND_HOME_PATH}
    env:
      HAS_INPUTS: ${{ !matrix.secret || secrets[matrix.secret] != '' }}
    steps:
      - name: Say that the SDK is missing
        if: env.HAS_INPUTS != 'true'
        env:
          SECRET: ${{ matrix.secret }}
        run: echo "::notice::Nothing was built, since the secret $SECRET is not set."

      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install
        if: env.HAS_INPUTS == 'true'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap libarchive-tools
          # Ubuntu denies the user namespaces that the build's sandbox needs.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          pip install --quiet --editable '.[test,tvm]'

      - name: Unpack the vendor's SDK
        if: env.HAS_INPUTS == 'true' && matrix.secret
        env:
          URL: ${{ secrets[matrix.secret] }}
          VARIABLE: ${{ matrix.variable }}
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --retry 3 --output sdk.archive "$URL"
          mkdir sdk
          bsdtar --extract --file sdk.archive --directory sdk --strip-components 1
          rm sdk.archive
          echo "$VARIABLE=$PWD/sdk" >>"$GITHUB_ENV"

      - name: Build and test
        if: env.HAS_INPUTS == 'true'
        env:
          # A test that lacks something fails, and does not skip.
          BUILDCTL_TESTS_STRICT: "1"
          TESTS: ${{ matrix.tests }}
        run: pytest -m upstream -k "$TESTS" tests/recipes
