# The toolchain and libraries. ./dev installs them into .env/build.
name: varibatch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=15.3.0
  - gxx=15.3.0
  - sysroot_linux-64=2.28
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - libgrpc=1.82.1
  - libprotobuf=7.35.1
  - libabseil=20260526.0
  - eigen=5.0.1
  - libhwy=1.4.0
  - xxhash=0.8.3
  - libarrow=25.0.0
  - libparquet=25.0.0
  - libzip=1.12.1
  - icu=78.3
  - re2=2025.11.05
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - prometheus-cpp=1.3.0
  - gtest=1.17.0
  - gmock=1.17.0
  - clang-tools=22.1.0
  - clang-22=22.1.5
  - compiler-rt22=22.1.5
  - buf=1.66.0
  - grpcurl=1.9.3
  - shellcheck=0.11.0
  - python=3.12.15
  - pip=26.2.1
