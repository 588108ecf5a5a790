# The core's tests and a wheel, on each system. `./dev test` is the whole check, on Linux.
name: Systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  core:
    strategy:
      fail-fast: false
      matrix:
        os: &systems [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: >
          cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DCANTER_BUILD_TESTS=ON
          -DCANTER_BUILD_EXAMPLES=OFF -DCANTER_WITH_TORCH=OFF -DCANTER_INSTALL=OFF
      - run: cmake --build build --config Release --target core_tests --parallel 3
      - run: ctest --test-dir build --build-config Release --output-on-failure

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: *systems
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: pypa/cibuildwheel@v3.2.1 # its settings are in pyproject.toml
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
