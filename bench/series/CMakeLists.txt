# Built on request: cmake --build build -t series_speed
add_executable(series_speed EXCLUDE_FROM_ALL series_speed.c)
target_link_libraries(series_speed PRIVATE memlens_core)
