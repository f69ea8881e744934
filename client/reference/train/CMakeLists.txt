file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(varibatch_train STATIC ${sources})
target_link_libraries(varibatch_train PUBLIC varibatch_io varibatch_simd varibatch_client)
# At -O2 GCC leaves loops of unknown length scalar, and errno keeps square roots so.
target_compile_options(varibatch_train PRIVATE -O3 -fno-math-errno)
