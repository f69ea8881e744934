# What `cmake --install` and the archive hold. The component "programs" runs wherever it is moved;
# "development" is the C++ client for find_package(varibatch). See docs/installation.md.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/varibatch)
set_target_properties(varibatch_proto PROPERTIES EXPORT_NAME proto)
install(TARGETS varibatch_client varibatch_proto EXPORT varibatch-targets
  ARCHIVE DESTINATION lib COMPONENT development INCLUDES DESTINATION include)
install(DIRECTORY client/cpp/include/varibatch ${PROJECT_BINARY_DIR}/proto/varibatch
  DESTINATION include COMPONENT development FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/varibatch DESTINATION share/varibatch/proto COMPONENT development)
install(EXPORT varibatch-targets NAMESPACE varibatch:: DESTINATION ${package_folder}
  COMPONENT development)
configure_file(cmake/varibatch-config.cmake.in varibatch-config.cmake @ONLY)
write_basic_package_version_file(varibatch-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/varibatch-config.cmake
  ${PROJECT_BINARY_DIR}/varibatch-config-version.cmake
  DESTINATION ${package_folder} COMPONENT development)
if(VARIBATCH_CLIENT_ONLY)
  return()
endif()

# The programs take every library but the C library along, in a folder of their own.
set_target_properties(varibatch varibatch-server PROPERTIES INSTALL_RPATH $ORIGIN/../lib/varibatch)
install(TARGETS varibatch varibatch-server RUNTIME_DEPENDENCY_SET libraries
  RUNTIME DESTINATION bin COMPONENT programs)
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/varibatch COMPONENT programs
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt|util)\\.so")
# The compiler adds its own environment to the search path, where INSTALL_RPATH leaves it.
install(CODE [[
  foreach(program varibatch varibatch-server)
    file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/${program}"
      NEW_RPATH "$ORIGIN/../lib/varibatch")
  endforeach()]] COMPONENT programs)
install(FILES LICENSE DESTINATION share/varibatch COMPONENT programs)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/pack_licences.cmake)
set(CPACK_PACKAGE_FILE_NAME varibatch-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
