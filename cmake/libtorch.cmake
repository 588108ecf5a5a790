# Defines canter::libtorch and CANTER_LIBTORCH_VERSION, or else CANTER_LIBTORCH_PROBLEM.
#
# It links libtorch's libraries directly, because find_package(Torch) wants a CUDA toolkit for
# PyPI's wheel and protobuf for conda's.

function(canter_find_libtorch)
  set(hints "")
  if(TARGET torch)
    get_target_property(hints torch INTERFACE_INCLUDE_DIRECTORIES)
  endif()
  if(NOT Python_EXECUTABLE)
    find_program(Python_EXECUTABLE NAMES python3 python NO_CACHE)
  endif()
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u, sys; print(*u.find_spec('torch').submodule_search_locations, sys.prefix, sys.base_prefix, sep=';')"
    OUTPUT_VARIABLE python_roots OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)

  set(api torch/csrc/api/include)
  find_path(CANTER_LIBTORCH_INCLUDE_DIR ${api}/torch/version.h
            HINTS ${hints} ${Torch_ROOT} ${python_roots} PATH_SUFFIXES include)
  if(NOT CANTER_LIBTORCH_INCLUDE_DIR)
    set(CANTER_LIBTORCH_PROBLEM "libtorch was not found: set Torch_ROOT to the folder that holds its include and lib"
        PARENT_SCOPE)
    return()
  endif()

  set(include ${CANTER_LIBTORCH_INCLUDE_DIR})
  file(GLOB headers ${include}/torch/headeronly/version.h ${include}/${api}/torch/version.h)
  set(version "")
  foreach(header IN LISTS headers)
    file(STRINGS ${header} lines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR) [0-9]+")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(APPEND version ${numbers})
  endforeach()
  list(JOIN version . version)
  if(version VERSION_LESS 2.11)
    set(CANTER_LIBTORCH_PROBLEM "libtorch ${version} in ${include} is too old: install 2.11 or newer"
        PARENT_SCOPE)
    return()
  endif()
  set(CANTER_LIBTORCH_VERSION ${version} PARENT_SCOPE)

  if(TARGET canter::libtorch)
    return()
  endif()
  add_library(canter::libtorch INTERFACE IMPORTED GLOBAL)

  # PyPI's torch carries fmt's headers, of another version, and they would hide those in
  # /usr/include. A folder that holds only a link to the right ones goes first.
  get_target_property(fmt_includes fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  foreach(folder IN LISTS fmt_includes)
    if(EXISTS ${folder}/fmt/format.h)
      file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/canter-fmt)
      file(CREATE_LINK ${folder}/fmt ${CMAKE_CURRENT_BINARY_DIR}/canter-fmt/fmt SYMBOLIC)
      target_include_directories(canter::libtorch INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/canter-fmt)
    endif()
  endforeach()
  if(TARGET torch)
    target_link_libraries(canter::libtorch INTERFACE torch)
    return()
  endif()
  target_include_directories(canter::libtorch INTERFACE ${include} ${include}/${api})
  foreach(name torch torch_cpu c10)
    find_library(CANTER_LIBRARY_${name} ${name} PATHS ${include}/../lib NO_DEFAULT_PATH REQUIRED)
    target_link_libraries(canter::libtorch INTERFACE ${CANTER_LIBRARY_${name}})
  endforeach()
  # Nothing names a symbol of the CUDA library, which registers its kernels as it loads.
  find_library(CANTER_LIBRARY_torch_cuda torch_cuda PATHS ${include}/../lib NO_DEFAULT_PATH)
  if(CANTER_LIBRARY_torch_cuda AND LINUX)
    target_link_libraries(
      canter::libtorch
      INTERFACE "-Wl,--push-state,--no-as-needed,${CANTER_LIBRARY_torch_cuda},--pop-state")
  endif()
endfunction()

canter_find_libtorch()
