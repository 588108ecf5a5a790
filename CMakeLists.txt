cmake_minimum_required(VERSION 3.25)
project(
  canter
  VERSION 0.1.0
  DESCRIPTION "Reinforcement learning in C++20"
  LANGUAGES CXX)

set(CANTER_WITH_TORCH AUTO CACHE STRING "Build canter::torch: ON, OFF, or AUTO if libtorch is found")
option(CANTER_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(CANTER_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(CANTER_BUILD_PYTHON "Build the Python package" OFF)
option(CANTER_INSTALL "Install the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  add_compile_options("$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-Wall;-Wextra;-Wpedantic>")
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
add_subdirectory(lib)

if(CANTER_BUILD_PYTHON)
  add_subdirectory(bindings)
endif()
if(CANTER_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(CANTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(CANTER_INSTALL)
  include(cmake/install.cmake)
endif()
