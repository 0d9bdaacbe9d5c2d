# Checks a CMake project's tests on four ordinary runners, and shows the findings on the pull request.
# Copy it to .github/workflows/, and set the repository variable WARPCHECK_GIT to the URL of warpcheck's source.
name: warpcheck
on: [push, pull_request]

permissions:
  contents: read

jobs:
  install:
    runs-on: ubuntu-latest
    steps:
      - run: pip wheel --no-deps --wheel-dir wheel "git+$SOURCE"
        env:
          SOURCE: ${{ vars.WARPCHECK_GIT }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: wheel

  check:
    needs: install
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: wheel
      - run: pipx install warpcheck-*.whl
      - run: warpcheck cmake -S . -B build && cmake --build build --parallel 4
      - run: ctest --test-dir build --output-on-failure -I ${{ matrix.shard }},,${{ strategy.job-total }}
        env:
          WARPCHECK_OPTIONS: --timeout 600 --sarif ${{ github.workspace }}/findings/
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: findings-${{ matrix.shard }}
          path: findings

  report:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: artifacts
      - run: pipx install --pip-args=--no-deps artifacts/wheel/*.whl
      - run: warpcheck merge artifacts --sarif warpcheck.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: warpcheck.sarif
