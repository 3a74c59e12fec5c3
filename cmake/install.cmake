foreach(component plait_cuda plait_lapack plait_mpi plait_nccl)
  if(TARGET ${component})
    set_target_properties(${component} PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${component} LIBRARY DESTINATION $<IF:$<BOOL:${SKBUILD}>,plait,${CMAKE_INSTALL_LIBDIR}>)
  endif()
endforeach()

if(SKBUILD)
  # In a wheel, the library and the command live inside the Python package.
  install(TARGETS plait plait_linalg plait_python plait_cli LIBRARY DESTINATION plait RUNTIME DESTINATION plait)
  set_target_properties(plait_linalg plait_python plait_cli PROPERTIES INSTALL_RPATH "$ORIGIN")
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(TARGETS plait EXPORT plait-targets)
if(PLAIT_LINALG)
  set_target_properties(plait_linalg PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS plait_linalg EXPORT plait-targets)
endif()
install(DIRECTORY include/plait TYPE INCLUDE)
install(EXPORT plait-targets NAMESPACE plait:: DESTINATION ${package_dir})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/plait-config.cmake.in plait-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait-config.cmake ${PROJECT_BINARY_DIR}/plait-config-version.cmake
  cmake/dependencies.cmake DESTINATION ${package_dir})

# Its paths start from its own folder, so that the prefix can be chosen later.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/plait.pc.in plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PLAIT_CLI)
  set_target_properties(plait_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
  install(TARGETS plait_cli)
endif()
