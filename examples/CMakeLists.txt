# A project of its own, which uses cubeplan as yours would: installed, or
# fetched with -DCUBEPLAN_GIT_URL=file:///path/to/cubeplan.
cmake_minimum_required(VERSION 3.25)
project(cubeplan_examples LANGUAGES CXX)

if(CUBEPLAN_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(cubeplan GIT_REPOSITORY ${CUBEPLAN_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(cubeplan)
else()
  find_package(cubeplan 0.1 REQUIRED)
endif()

add_executable(embedded_planner embedded_planner.cc)
target_link_libraries(embedded_planner PRIVATE cubeplan::planner)

if(TARGET cubeplan::client)
  add_executable(tiling_hook tiling_hook.cc)
  target_link_libraries(tiling_hook PRIVATE cubeplan::client)
endif()
