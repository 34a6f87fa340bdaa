# The page's tests live beside it, where Node.js finds Playwright. They drive the Chromium that is on PATH.
find_program(NODE node REQUIRED)
memlens_add_test(${CMAKE_CURRENT_SOURCE_DIR}/viewer.test.js ${NODE} ${CMAKE_SOURCE_DIR}/web/tests/viewer.test.js)
