find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_custom_target(tests)
add_custom_target(benchmarks)
cubeplan_precompile(test HEADERS base test OPTIONS -O0 -pthread
  LIBRARIES absl::strings GTest::gmock)

# A suite takes ten times as long under the sanitizers, and longer under QEMU.
set(suite_seconds 600)
if(CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(suite_seconds 3600)
endif()

# cubeplan_test(NAME libs...) makes one program, NAME_test, from the sources of
# the current folder. Test code is not optimised: that halves its build time.
function(cubeplan_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test EXCLUDE_FROM_ALL ${sources})
  cubeplan_configure(${name}_test)
  target_compile_options(${name}_test PRIVATE -O0 -pthread)
  cubeplan_use_precompiled(${name}_test test)
  target_link_libraries(${name}_test
    PRIVATE ${ARGN} cubeplan::test_support GTest::gmock_main)
  add_dependencies(tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${suite_seconds})
endfunction()

# Debian's own interpreter is the one that has its gRPC.
find_program(CUBEPLAN_PYTHON python3 HINTS /usr/bin REQUIRED)
set(python_environment CUBEPLAN_BIN_DIR=${PROJECT_BINARY_DIR}/bin CXX=${CMAKE_CXX_COMPILER}
  PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python:${PROJECT_SOURCE_DIR}/tests/cli)

# cubeplan_python_test(NAME) runs the test_*.py of the current folder, which use
# the built programs as a user would.
function(cubeplan_python_test name)
  if(NOT TARGET ${name}_test)
    add_custom_target(${name}_test)
  endif()
  add_dependencies(${name}_test cubeplan_cli cubeplan-server)
  add_dependencies(tests ${name}_test)
  add_test(NAME ${name} COMMAND ${CUBEPLAN_PYTHON} -B -m unittest
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${suite_seconds}
    ENVIRONMENT "${python_environment}")
endfunction()

# cubeplan_add_row(TARGET SOURCE MARKER ROW) compiles into TARGET a copy of the
# project's SOURCE with ROW before the text MARKER. The linker then takes the
# copy, and leaves the original in its library.
function(cubeplan_add_row target source marker row)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${source})
  file(READ ${PROJECT_SOURCE_DIR}/${source} original)
  string(REPLACE "${marker}" "${row}\n${marker}" text "${original}")
  if(text STREQUAL original)
    message(FATAL_ERROR "${source} does not hold '${marker}'")
  endif()
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${source} CONTENT "@text@" @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${source})
endfunction()

# cubeplan_benchmark(NAME libs...) makes NAME_bench from NAME_bench.cc.
function(cubeplan_benchmark name)
  add_executable(${name}_bench EXCLUDE_FROM_ALL ${name}_bench.cc)
  cubeplan_configure(${name}_bench)
  target_link_libraries(${name}_bench
    PRIVATE ${ARGN} cubeplan::test_support benchmark::benchmark)
  add_dependencies(benchmarks ${name}_bench)
endfunction()

file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  */CMakeLists.txt)
list(REMOVE_ITEM folders CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
if(NOT CUBEPLAN_PROGRAMS)
  # Those that need no gRPC.
  list(FILTER folders INCLUDE REGEX
    "^(domain|formats|groups|kernels|numeric|planner|published|random|schedules|support|timing|arm)")
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
