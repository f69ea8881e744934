# The oldest PyTorch that Varibatch supports. ./dev test --full installs it into .env/oldest.
name: varibatch-oldest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
  - pip=26.2.1
  - numpy=2.2.6
  - pytorch-cpu=2.6.0
