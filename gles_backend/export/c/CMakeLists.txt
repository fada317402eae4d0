# An app takes this folder with add_subdirectory, and links program_library. It has to ship the
# .bin file too. On its own, this also builds the runner of the latest export.
cmake_minimum_required(VERSION 3.13)
project(program_export C)

# Android has ES 3.1 in a library of its own.
set(libraries EGL $<IF:$<PLATFORM_ID:Android>,GLESv3,GLESv2> m)
foreach(name /* GENERATED */)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${name}.c")
    set(target ${name}_library)
    add_library(${target} STATIC ${name}.c)
    set_target_properties(${target} PROPERTIES C_STANDARD 99 POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target} INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${target} PUBLIC ${libraries})
  endif()
endforeach()

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable(run main.c @NAME@.c)
  set_target_properties(run PROPERTIES C_STANDARD 99)
  target_link_libraries(run PRIVATE ${libraries})
  configure_file(@NAME@.bin @NAME@.bin COPYONLY)
  configure_file(@NAME@.example @NAME@.example COPYONLY)
endif()
