# An app takes this folder with add_subdirectory, and links program_library. It has to ship the
# .bin file too. On its own, this also builds the runner.
cmake_minimum_required(VERSION 3.13)
project(program_export C)

add_library(program_library STATIC @NAME@.c)
set_target_properties(program_library PROPERTIES C_STANDARD 99 POSITION_INDEPENDENT_CODE ON)
target_include_directories(program_library INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
# Android has ES 3.1 in a library of its own.
set(libraries EGL $<IF:$<PLATFORM_ID:Android>,GLESv3,GLESv2> m)
target_link_libraries(program_library PUBLIC ${libraries})

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable(run main.c @NAME@.c)
  set_target_properties(run PROPERTIES C_STANDARD 99)
  target_link_libraries(run PRIVATE ${libraries})
  configure_file(@NAME@.bin @NAME@.bin COPYONLY)
  configure_file(@NAME@.example @NAME@.example COPYONLY)
endif()
