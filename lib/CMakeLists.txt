function(canter_library name)
  add_library(canter_${name} ${ARGN})
  add_library(canter::${name} ALIAS canter_${name})
  set_target_properties(canter_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/(c|torch)/[^/]*$")
canter_library(core STATIC ${core_sources})
target_compile_features(canter_core PUBLIC cxx_std_20)
target_include_directories(canter_core PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE src)
# Python's package holds fmt within it.
target_link_libraries(
  canter_core
  PUBLIC Eigen3::Eigen $<IF:$<BOOL:${CANTER_BUILD_PYTHON}>,fmt::fmt-header-only,fmt::fmt> nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE hwy::hwy)

# The options' macros need the standard's preprocessor, and fmt needs UTF-8.
target_compile_options(canter_core PUBLIC "$<$<CXX_COMPILER_ID:MSVC>:/Zc:preprocessor;/utf-8;/bigobj>")

# Without this, GCC inlines no ordinary function in position-independent code.
target_compile_options(canter_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
# The kernels are optimised in every build type: unoptimised they are a hundred times slower.
set_source_files_properties(src/nn/bfloat16.cpp src/nn/kernels.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
# Parsing Eigen and JSON once instead of in each file halves a clean build.
set_target_properties(canter_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 15)

# A project that adds Canter as a subdirectory builds this only if it links it.
canter_library(c SHARED src/c/canter.cpp)
target_include_directories(canter_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(canter_c PRIVATE canter::core)
target_compile_definitions(canter_c PRIVATE CANTER_VERSION="${PROJECT_VERSION}")
set_target_properties(canter_c PROPERTIES OUTPUT_NAME canter SOVERSION 1 DEFINE_SYMBOL CANTER_BUILDING_C
                                          EXCLUDE_FROM_ALL $<NOT:$<BOOL:${CANTER_INSTALL}>>)
if(APPLE)
  target_link_options(canter_c PRIVATE LINKER:-exported_symbols_list,${CMAKE_CURRENT_SOURCE_DIR}/src/c/exports.txt)
elseif(NOT WIN32)
  target_link_options(canter_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/c/exports.map)
endif()

if(TARGET canter::libtorch)
  file(GLOB torch_sources CONFIGURE_DEPENDS src/torch/*.cpp)
  canter_library(torch STATIC ${torch_sources})
  target_include_directories(canter_torch PRIVATE src)
  target_link_libraries(canter_torch PUBLIC canter::core canter::libtorch)
  set_target_properties(canter_torch PROPERTIES UNITY_BUILD ON)

  canter_library(canter INTERFACE)
  target_link_libraries(canter_canter INTERFACE canter::core canter::torch)
endif()
