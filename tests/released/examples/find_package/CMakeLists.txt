# A project of its own, which uses an installed Canter:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<Canter's prefix> [-DWITH_TORCH=ON]
cmake_minimum_required(VERSION 3.25)
project(uses_canter LANGUAGES CXX)

option(WITH_TORCH "Also build the program that needs libtorch" OFF)

find_package(canter 0.1 REQUIRED COMPONENTS core)
add_executable(dense dense.cpp)
target_link_libraries(dense PRIVATE canter::core)

if(WITH_TORCH)
  find_package(canter 0.1 REQUIRED COMPONENTS torch)
  add_executable(own_module own_module.cpp)
  target_link_libraries(own_module PRIVATE canter::canter)
endif()
