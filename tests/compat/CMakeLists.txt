# Each release's program has to compile against today's public headers.
file(GLOB programs CONFIGURE_DEPENDS */program.cc)
add_library(compat_test OBJECT EXCLUDE_FROM_ALL ${programs})
cubeplan_configure(compat_test)
target_compile_options(compat_test PRIVATE -O0)
target_link_libraries(compat_test PRIVATE cubeplan::client cubeplan::planner)

cubeplan_python_test(compat)
