find_package(Eigen3 REQUIRED NO_MODULE)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy)

cubeplan_library(executor RECURSE
  PUBLIC cubeplan::domain absl::flat_hash_map absl::function_ref
    absl::inlined_vector
  PRIVATE absl::btree Eigen3::Eigen PkgConfig::HWY Threads::Threads)
