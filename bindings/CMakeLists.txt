# The package is assembled in <build>/python, where it can be imported without installing it.
set(package ${PROJECT_BINARY_DIR}/python/canter)

# pybind11's extras are link-time optimisation and stripping, which only slow the build.
pybind11_add_module(_core NO_EXTRAS src/convert.cpp src/envs.cpp src/trajectories.cpp src/probes.cpp
                    src/learners.cpp src/runs.cpp src/monitors.cpp src/crowds.cpp src/module.cpp)
target_compile_definitions(_core PRIVATE CANTER_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5
                                       LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
install(TARGETS _core DESTINATION canter)
add_custom_target(canter_python ALL DEPENDS _core)

# The libtorch engine, on whichever torch Python has: see src/through_python/calls.hpp.
set(library ${PROJECT_SOURCE_DIR}/lib/src)
add_library(through_python OBJECT ${library}/torch/factory.cpp ${library}/torch/module.cpp
                                  src/through_python/runtime.cpp src/torch.cpp)
target_include_directories(through_python PRIVATE src/through_python src ${library})
target_link_libraries(through_python PUBLIC canter::core pybind11::module)
set_target_properties(through_python PROPERTIES UNITY_BUILD ON POSITION_INDEPENDENT_CODE ON
                                                CXX_VISIBILITY_PRESET hidden)
target_link_libraries(_core PRIVATE through_python)

# It exports its entry alone, and does not load a library of which it calls nothing.
if(LINUX)
  target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map
                                    LINKER:--as-needed)
endif()

if(SKBUILD)
  return() # it copies the Python files itself, and Windows may not allow links
endif()
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/canter canter/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/canter/${source} ${package}/${source} SYMBOLIC)
endforeach()
