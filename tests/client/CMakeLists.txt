add_executable(tiling_hook EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/tiling_hook.cc)
cubeplan_configure(tiling_hook)
target_link_libraries(tiling_hook PRIVATE cubeplan::client)

cubeplan_test(client cubeplan::harness)
target_compile_definitions(client_test PRIVATE CUBEPLAN_EXAMPLE="$<TARGET_FILE:tiling_hook>")
add_dependencies(client_test tiling_hook)
