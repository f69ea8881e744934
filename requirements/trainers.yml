# PyTorch without CUDA. ./dev installs it into .env/trainers.
name: varibatch-trainers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
  - pip=26.2.1
  - numpy=2.5.4
  - pytorch-cpu=2.13.0
  - torchvision=0.28.0
