# Everything that building, testing and benchmarking Canter needs. ./dev installs it.
name: canter
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - ccache
  - eigen
  - fmt
  - libhwy
  - nlohmann_json
  - cli11
  # The demo needs nothing below this line.
  - python=3.13
  - pytorch-cpu>=2.11
  - pybind11
  - scikit-build-core
  - giflib
  - catch2>=3
  - clang-tools=22
  - clang-22 # the compiler headers that clang-tidy reads
  - numpy
  - pip
  - pip:
      - ale-py
      - gym-super-mario-bros
      - gymnasium[box2d,classic-control]>=1.1
      - lbforaging
      - matplotlib
      - minari[hdf5]
      - minatar
      - mpe2>=1.2
      - mypy
      - opencv-python-headless
      - pettingzoo
      - pillow
      - pytest
      - ruff
      - rware
      - safetensors
      - scikit-learn
      - stable-baselines3
      - tqdm
      - types-tqdm
