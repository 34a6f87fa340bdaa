# The viewer's page and the figures' font are compiled into the command, so they go wherever it is copied.
find_file(FONT_REGULAR LiberationSans-Regular.ttf REQUIRED PATHS /usr/share/fonts
  PATH_SUFFIXES truetype/liberation2 truetype/liberation liberation-sans liberation)
string(REPLACE Regular.ttf Bold.ttf font_bold ${FONT_REGULAR})
memlens_embed(memlens_core font_regular ${FONT_REGULAR})
memlens_embed(memlens_core font_bold ${font_bold})

set(web ${CMAKE_SOURCE_DIR}/web)
set(page ${CMAKE_BINARY_DIR}/generated/page)
file(GLOB page_sources CONFIGURE_DEPENDS ${web}/src/*)
add_custom_command(
  OUTPUT ${CMAKE_BINARY_DIR}/generated/page-packages
  COMMAND ${CMAKE_SOURCE_DIR}/scripts/setup-web
  COMMAND ${CMAKE_COMMAND} -E touch ${CMAKE_BINARY_DIR}/generated/page-packages
  DEPENDS ${web}/package-lock.json
  COMMENT "Checking the viewer's npm packages")
add_custom_command(
  OUTPUT ${page}/main.js ${page}/report.js ${page}/viewer.css ${page}/report.css
  COMMAND node_modules/.bin/esbuild src/main.ts src/report.ts src/viewer.css src/report.css
          --bundle --minify --target=es2025 --log-level=warning --outdir=${page}
  DEPENDS ${page_sources} ${CMAKE_BINARY_DIR}/generated/page-packages
  WORKING_DIRECTORY ${web}
  COMMENT "Bundling the viewer's page")
memlens_embed(memlens_core page_index ${web}/src/index.html)
memlens_embed(memlens_core page_script ${page}/main.js)
memlens_embed(memlens_core page_style ${page}/viewer.css)
memlens_embed(memlens_core report_script ${page}/report.js)
memlens_embed(memlens_core report_style ${page}/report.css)

# The licences of what is compiled in: the font, and CodeMirror with the packages that it needs.
get_filename_component(font_licence /usr/share/doc/fonts-liberation2/copyright REALPATH)
install(FILES ${font_licence} DESTINATION share/doc/memlens/licences RENAME fonts-liberation OPTIONAL)
foreach(package @codemirror/view @lezer/common @marijn/find-cluster-break crelt style-mod w3c-keyname)
  string(MAKE_C_IDENTIFIER npm/${package} name)
  install(FILES ${web}/node_modules/${package}/LICENSE DESTINATION share/doc/memlens/licences RENAME ${name})
endforeach()
