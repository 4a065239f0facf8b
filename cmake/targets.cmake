# The settings that every target of the project shares.

function(cubeplan_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # Fused multiply-adds would give Arm other times, and so other plans, than
  # x86-64. Designated initialisers leave fields to their defaults on purpose.
  target_compile_options(${target} PRIVATE
    -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
    $<$<BOOL:${PROJECT_IS_TOP_LEVEL}>:-Werror>)
endfunction()

# cubeplan_library(NAME [RECURSE] [EXCLUDE regex] [PUBLIC libs] [PRIVATE libs])
# makes cubeplan::NAME from the sources of the current folder.
function(cubeplan_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "RECURSE" "EXCLUDE" "PUBLIC;PRIVATE")
  if(arg_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  else()
    file(GLOB sources CONFIGURE_DEPENDS *.cc)
  endif()
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(cubeplan_${name} STATIC ${sources})
  add_library(cubeplan::${name} ALIAS cubeplan_${name})
  set_target_properties(cubeplan_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # A project that fetches this one builds only what it links.
  if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(cubeplan_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  cubeplan_configure(cubeplan_${name})
  target_compile_options(cubeplan_${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(cubeplan_${name}
    PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
