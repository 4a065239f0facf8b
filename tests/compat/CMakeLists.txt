cubeplan_python_test(compat)

# Each release's program has to build against today's public headers, and to run.
function(cubeplan_release_program name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  cubeplan_configure(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE cubeplan::client cubeplan::planner)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */program.cc)
foreach(source IN LISTS programs)
  cmake_path(GET source PARENT_PATH release)
  if(release STREQUAL 0.1)
    cubeplan_release_program(linted_0.1 ${source})  # For the linter.
    set(source main_of_0_1.cc)
  endif()
  cubeplan_release_program(program_${release} ${source})
  add_dependencies(compat_test program_${release})
endforeach()
