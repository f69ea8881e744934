file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(varibatch-engine-tests ${sources})
target_link_libraries(varibatch-engine-tests PRIVATE varibatch_engine GTest::gmock_main)
add_test(NAME engine COMMAND varibatch-engine-tests --gtest_brief=1)
