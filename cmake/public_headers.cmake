# Lays out the public headers as their users include them: <cubeplan/client.h>,
# <cubeplan/planner.h>, and what those need of domain/. Users see no other
# header, and none under a name that could clash with their own.

set(CUBEPLAN_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)

function(cubeplan_publish source name)
  get_property(published GLOBAL PROPERTY cubeplan_published)
  if(name IN_LIST published)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY cubeplan_published ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${PROJECT_SOURCE_DIR}/${source} text)
  string(REGEX MATCHALL "#include \"domain/[a-z0-9_]+\\.h" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(header IN LISTS includes)
    cubeplan_publish(${header} ${header})
  endforeach()
  string(REPLACE "#include \"domain/" "#include \"cubeplan/domain/" text "${text}")
  file(CONFIGURE OUTPUT ${CUBEPLAN_INCLUDE_DIR}/cubeplan/${name} CONTENT "@text@" @ONLY)
endfunction()

cubeplan_publish(planner/planner.h planner.h)
if(TARGET cubeplan_client)
  cubeplan_publish(client/client.h client.h)
endif()
get_property(CUBEPLAN_PUBLIC_HEADERS GLOBAL PROPERTY cubeplan_published)

target_include_directories(cubeplan_domain SYSTEM INTERFACE
  $<BUILD_INTERFACE:${CUBEPLAN_INCLUDE_DIR}>)
