cmake_minimum_required(VERSION 3.25)
project(cubeplan VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Matmul tiling planner for Huawei Ascend NPUs")

option(CUBEPLAN_TESTS "Build the tests and benchmarks" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/targets.cmake)
find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Each folder is one target, which links only the folders that it may use.
foreach(folder domain executor kernels planner proto server client)
  add_subdirectory(${folder})
endforeach()

if(CUBEPLAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
