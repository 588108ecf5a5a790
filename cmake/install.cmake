include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/canter)

install(DIRECTORY lib/include/canter TYPE INCLUDE)
install(TARGETS canter_core EXPORT canter-core INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT canter-core NAMESPACE canter:: DESTINATION ${package_dir})

install(TARGETS canter_c EXPORT canter-c INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT canter-c NAMESPACE canter:: DESTINATION ${package_dir})

# Exported apart, so that a project that wants canter::core alone needs no libtorch.
if(TARGET canter_torch)
  install(TARGETS canter_torch canter_canter EXPORT canter-torch)
  install(EXPORT canter-torch NAMESPACE canter:: DESTINATION ${package_dir})
endif()

configure_file(cmake/canter-config.cmake.in canter-config.cmake @ONLY)
write_basic_package_version_file(canter-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/libtorch.cmake ${PROJECT_BINARY_DIR}/canter-config.cmake
              ${PROJECT_BINARY_DIR}/canter-config-version.cmake DESTINATION ${package_dir})
