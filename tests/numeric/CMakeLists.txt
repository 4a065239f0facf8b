pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy)

cubeplan_test(numeric cubeplan::planner cubeplan::kernels absl::btree
  PkgConfig::HWY)
target_sources(numeric_test PRIVATE ../schedules/random_case.cc)
