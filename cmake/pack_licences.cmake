# CPack runs this before it packs the archive. A build outside ./dev has no conda packages to ask.
set(root ${CMAKE_CURRENT_LIST_DIR}/..)
if(EXISTS ${root}/.env/build/conda-meta)
  execute_process(COMMAND ${root}/.env/build/bin/python ${root}/client/python/bundle/licences.py
    ${root}/.env/build ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
endif()
