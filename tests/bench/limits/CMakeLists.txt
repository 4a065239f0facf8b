# A script, so that `./dev bench` finds it among the others.
list(JOIN python_environment "' '" variables)
file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/limits_bench
  CONTENT "#!/bin/sh
exec env '${variables}' ${CUBEPLAN_PYTHON} -B '${CMAKE_CURRENT_SOURCE_DIR}/limits.py' \"$@\"\n"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
add_custom_target(limits_bench)
