cubeplan_library(client
  PUBLIC cubeplan::domain absl::time
  PRIVATE cubeplan::proto absl::cleanup Threads::Threads)

foreach(folder formats cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
