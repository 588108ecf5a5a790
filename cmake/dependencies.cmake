include(FetchContent)

# Takes the host project's target, or else an installed package, or else a pinned release.
# Settings for the downloaded project follow as NAME=VALUE.
function(canter_require package target repository tag)
  if(NOT TARGET ${target})
    find_package(${package} CONFIG QUIET GLOBAL)
  endif()
  if(TARGET ${target})
    return()
  endif()
  message(STATUS "Canter: ${package} is not installed, so ${tag} is downloaded")
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # lets the settings override option()
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW) # and set(CACHE)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  foreach(setting IN LISTS ARGN)
    string(REPLACE "=" ";" name_and_value ${setting})
    set(${name_and_value})
  endforeach()
  if(canter_headers_only)
    set(without_its_build SOURCE_SUBDIR no-such-folder)
  endif()
  FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM
                       ${without_its_build})
  FetchContent_MakeAvailable(${package})
  if(canter_headers_only)
    FetchContent_GetProperties(${package} SOURCE_DIR headers)
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${headers})
  endif()
endfunction()

# Eigen's own build always installs its headers, and registers itself in the user's home. So only its
# headers are taken, unless Canter is to be installed, which needs Eigen beside it.
if(CANTER_INSTALL)
  set(eigen_settings EIGEN_BUILD_CMAKE_PACKAGE=ON CMAKE_EXPORT_NO_PACKAGE_REGISTRY=ON
                     CMAKE_EXPORT_PACKAGE_REGISTRY=OFF)
else()
  set(eigen_settings canter_headers_only=ON)
endif()
canter_require(Eigen3 Eigen3::Eigen https://gitlab.com/libeigen/eigen.git 5.0.1 ${eigen_settings})
canter_require(fmt fmt::fmt https://github.com/fmtlib/fmt.git 12.1.0 FMT_INSTALL=${CANTER_INSTALL})
canter_require(nlohmann_json nlohmann_json::nlohmann_json https://github.com/nlohmann/json.git
               v3.12.0 JSON_Install=${CANTER_INSTALL})
# A wheel needs no library of ours beside it. On x86 Linux, nothing calls Highway's.
if(SKBUILD AND NOT (LINUX AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64))
  set(CMAKE_DISABLE_FIND_PACKAGE_hwy ON)
endif()
canter_require(hwy hwy::hwy https://github.com/google/highway.git 1.3.0 HWY_ENABLE_CONTRIB=OFF
               HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_TESTS=OFF HWY_ENABLE_INSTALL=${CANTER_INSTALL})
if(NOT TARGET hwy::hwy) # Highway's own build has no alias
  add_library(hwy::hwy ALIAS hwy)
endif()
find_package(Threads REQUIRED)

if(CANTER_BUILD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  canter_require(pybind11 pybind11::module https://github.com/pybind/pybind11.git v3.0.1)
endif()
if(CANTER_BUILD_TESTS)
  canter_require(Catch2 Catch2::Catch2WithMain https://github.com/catchorg/Catch2.git v3.11.0)
endif()

if(CANTER_WITH_TORCH)
  include(${CMAKE_CURRENT_LIST_DIR}/libtorch.cmake)
  if(NOT TARGET canter::libtorch AND NOT CANTER_WITH_TORCH STREQUAL "AUTO")
    message(FATAL_ERROR "${CANTER_LIBTORCH_PROBLEM}, or build without it: -DCANTER_WITH_TORCH=OFF")
  elseif(NOT TARGET canter::libtorch)
    message(STATUS "Canter: building canter::core alone: ${CANTER_LIBTORCH_PROBLEM}")
  endif()
endif()
