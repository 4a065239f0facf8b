# The settings that every target of the project shares.

function(cubeplan_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # Programs too, so that they can share the libraries' precompiled headers.
  target_compile_options(${target} PRIVATE -fPIC -fno-semantic-interposition)
  # Fused multiply-adds would give Arm other times, and so other plans, than
  # x86-64. Designated initialisers leave fields to their defaults on purpose.
  target_compile_options(${target} PRIVATE
    -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
    $<$<BOOL:${PROJECT_IS_TOP_LEVEL}>:-Werror>)
  # Clang 19 finds a deprecated call inside libstdc++ 12's own stable_sort.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
endfunction()

# cubeplan_precompile(NAME HEADERS names [OPTIONS flags] LIBRARIES libs) compiles
# those of cmake/precompiled/ once, for the targets that have the same flags.
function(cubeplan_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;LIBRARIES")
  set(empty ${PROJECT_BINARY_DIR}/precompiled.cc)
  file(CONFIGURE OUTPUT ${empty} CONTENT "")
  add_library(cubeplan_precompiled_${name} STATIC EXCLUDE_FROM_ALL ${empty})
  cubeplan_configure(cubeplan_precompiled_${name})
  target_compile_options(cubeplan_precompiled_${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(cubeplan_precompiled_${name} PRIVATE ${arg_LIBRARIES})
  list(TRANSFORM arg_HEADERS REPLACE ".+" "<cmake/precompiled/\\0.h>")
  target_precompile_headers(cubeplan_precompiled_${name} PRIVATE ${arg_HEADERS})
endfunction()

function(cubeplan_use_precompiled target name)
  target_precompile_headers(${target} REUSE_FROM cubeplan_precompiled_${name})
endfunction()

# cubeplan_library(NAME [RECURSE] [EXCLUDE regex] [PRECOMPILED name]
#                  [PUBLIC libs] [PRIVATE libs])
# makes cubeplan::NAME from the sources of the current folder.
function(cubeplan_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "RECURSE" "EXCLUDE;PRECOMPILED" "PUBLIC;PRIVATE")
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
  if(arg_PRECOMPILED)
    cubeplan_use_precompiled(cubeplan_${name} ${arg_PRECOMPILED})
  endif()
  target_link_libraries(cubeplan_${name}
    PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# cubeplan_embed(SOURCE HEADER NAME FILE [NAME FILE...]) lets SOURCE include
# HEADER, which holds the text of each FILE as the constant NAME.
function(cubeplan_embed source header)
  set(constants "")
  while(ARGN)
    list(POP_FRONT ARGN name file)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(APPEND constants "constexpr char ${name}[] = R\"asset(${text})asset\";\n")
  endwhile()
  file(CONFIGURE OUTPUT embedded/${header} CONTENT "@constants@" @ONLY)
  set_source_files_properties(${source} PROPERTIES
    COMPILE_OPTIONS "-isystem;${CMAKE_CURRENT_BINARY_DIR}/embedded")
endfunction()
