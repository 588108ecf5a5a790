# The package is assembled in <build>/python, where it can be imported without installing it.
set(package ${PROJECT_BINARY_DIR}/python/canter)

function(canter_extension name library)
  # pybind11's extras are link-time optimisation and stripping, which only slow the build.
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
  install(TARGETS ${name} DESTINATION canter)
  add_dependencies(canter_python ${name})
endfunction()

add_custom_target(canter_python ALL)
canter_extension(_core canter::core src/convert.cpp src/envs.cpp src/trajectories.cpp src/probes.cpp
                 src/learners.cpp src/runs.cpp src/monitors.cpp src/crowds.cpp src/module.cpp)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
target_compile_definitions(_core PRIVATE CANTER_VERSION="${PROJECT_VERSION}"
                                         CANTER_LIBTORCH_VERSION="${CANTER_LIBTORCH_VERSION}")
if(TARGET canter::torch)
  canter_extension(_torch canter::torch src/torch.cpp)
  find_library(CANTER_LIBRARY_torch_python torch_python PATHS ${CANTER_LIBTORCH_INCLUDE_DIR}/../lib
               NO_DEFAULT_PATH REQUIRED)
  target_link_libraries(_torch PRIVATE ${CANTER_LIBRARY_torch_python})
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/canter canter/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/canter/${source} ${package}/${source} SYMBOLIC)
endforeach()
