pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

cubeplan_benchmark(numeric cubeplan::planner cubeplan::kernels
  PkgConfig::OPENBLAS)
