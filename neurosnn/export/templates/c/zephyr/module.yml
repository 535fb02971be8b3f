name: {{ prefix }}
build:
  cmake: .
