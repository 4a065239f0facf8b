# Compiles the report's templates, style and script in as string constants.
set(assets "#include \"client/formats/report/assets.h\"\n")
foreach(asset Page=page.html Row=row.html Style=style.css Script=script.js)
  string(REPLACE "=" ";" asset ${asset})
  list(GET asset 0 name)
  list(GET asset 1 file)
  set_property(DIRECTORY APPEND PROPERTY
    CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${file})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${file} text)
  string(APPEND assets
    "const char cubeplan::formats::kReport${name}[] = R\"asset(${text})asset\";\n")
endforeach()
file(CONFIGURE OUTPUT report_assets.cc CONTENT "@assets@" @ONLY)
target_sources(cubeplan_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cc)
target_link_libraries(cubeplan_formats PRIVATE absl::str_format)
