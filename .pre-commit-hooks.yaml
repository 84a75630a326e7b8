- id: wgprune
  name: wgprune
  description: Finds faults in OpenCL, CUDA and HIP kernels
  language: python
  entry: wgprune analyze --format findings --quiet --allow-no-kernel
  args: [--fail-on, all]
  files: (?i)\.(cl|cu|hip)$
