file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(varibatch_compare STATIC ${sources})
target_link_libraries(varibatch_compare PUBLIC varibatch_train)
