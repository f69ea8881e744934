add_library(varibatch_demo STATIC packing.cc rollouts.cc)
target_link_libraries(varibatch_demo PUBLIC varibatch_compare)
