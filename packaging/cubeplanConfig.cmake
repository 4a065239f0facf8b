# find_package(cubeplan [COMPONENTS client planner]) gives cubeplan::client and
# cubeplan::planner. With no component named, it gives all that are installed.

include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/domainTargets.cmake)

set(_cubeplan_parts ${cubeplan_FIND_COMPONENTS})
if(NOT _cubeplan_parts)
  set(_cubeplan_parts client planner)
endif()

if("planner" IN_LIST _cubeplan_parts)
  find_dependency(hwy)
  include(${CMAKE_CURRENT_LIST_DIR}/plannerTargets.cmake)
  set(cubeplan_planner_FOUND TRUE)
endif()

if("client" IN_LIST _cubeplan_parts AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/clientTargets.cmake)
  find_dependency(Protobuf)
  find_dependency(gRPC CONFIG)
  find_dependency(ZLIB)
  include(${CMAKE_CURRENT_LIST_DIR}/clientTargets.cmake)
  set(cubeplan_client_FOUND TRUE)
endif()

foreach(_cubeplan_part IN LISTS cubeplan_FIND_COMPONENTS)
  if(cubeplan_FIND_REQUIRED_${_cubeplan_part} AND NOT cubeplan_${_cubeplan_part}_FOUND)
    set(cubeplan_FOUND FALSE)
    set(cubeplan_NOT_FOUND_MESSAGE
      "'${_cubeplan_part}' is not installed; the components are client and planner")
  endif()
endforeach()
