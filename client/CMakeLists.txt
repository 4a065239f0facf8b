add_library(cubeplan_client INTERFACE)
add_library(cubeplan::client ALIAS cubeplan_client)
target_link_libraries(cubeplan_client INTERFACE cubeplan::domain absl::time)

foreach(folder formats cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
