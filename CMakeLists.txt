cmake_minimum_required(VERSION 3.18...4.0)
project(farfield VERSION 0.3.0 LANGUAGES C CXX)

option(FARFIELD_WERROR "Treat compiler warnings as errors" OFF)
string(COMPARE EQUAL "${CMAKE_SYSTEM_NAME}" Linux is_linux)
option(FARFIELD_LADSPA "Build the LADSPA plugin" ${is_linux})
option(FARFIELD_UNITY "Compile each target as one file: quicker once, slower after each edit" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${FARFIELD_WERROR}>:-Werror>)
set(compiled_together UNITY_BUILD ${FARFIELD_UNITY} UNITY_BUILD_BATCH_SIZE 0)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_prefix}" NO_DEFAULT_PATH)
else()
  find_package(Eigen3 CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)

include(cmake/Kernels.cmake)
include(cmake/CApi.cmake)

if(SKBUILD)
  pybind11_add_module(_core NO_EXTRAS cpp/bindings/module.cpp cpp/bindings/kernels.cpp
    cpp/bindings/masks.cpp cpp/bindings/blocking.cpp cpp/bindings/stream.cpp)
  farfield_link_kernels(_core)
  set_target_properties(_core PROPERTIES ${compiled_together})
  target_compile_options(_core PRIVATE -O1)  # the bindings hold no hot loop
  target_compile_definitions(_core PRIVATE FARFIELD_VERSION="${PROJECT_VERSION}")
  install(TARGETS _core DESTINATION farfield_fast)
else()
  include(cmake/Library.cmake)
endif()
if(FARFIELD_LADSPA)
  include(cmake/Plugin.cmake)
endif()
