# The pages of the site, in order. The README's section Manual lists them for GitHub.
root: README
subtrees:
  - caption: Guides
    entries:
      - file: docs/guides/install
      - file: docs/guides/write
      - file: docs/guides/check
      - file: docs/guides/debug
      - file: docs/guides/cost
      - file: docs/guides/ship
      - file: docs/guides/numpy
      - file: docs/guides/models
      - file: docs/examples
  - caption: Your shaders
    entries:
      - file: docs/kernels
      - file: docs/textures
      - file: docs/plain-glsl
      - file: docs/dialect
  - caption: Tools
    entries:
      - file: docs/playground
      - file: docs/checked-mode
      - file: docs/debugging
      - file: docs/cost
      - file: docs/chips
  - caption: Arrays
    entries:
      - file: docs/tensors
      - file: docs/arrays
      - file: docs/linalg
      - file: docs/neural-networks
      - file: docs/jit
  - caption: Models and apps
    entries:
      - file: docs/onnx
      - file: docs/tflite
      - file: docs/export
  - caption: Platform
    entries:
      - file: docs/devices
      - file: docs/promises
      - file: docs/performance
      - file: CHANGELOG
  - caption: API reference
    entries:
      - file: docs/reference/gb
      - file: docs/reference/submodules
      - file: docs/reference/commands
  - caption: Contributors
    entries:
      - file: docs/contributing
      - file: docs/architecture
      - file: docs/algorithms
