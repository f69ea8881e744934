find_package(GTest CONFIG REQUIRED)

file(GLOB core_tests CONFIGURE_DEPENDS core/*_test.cc)
add_executable(varibatch-core-tests ${core_tests})
target_link_libraries(varibatch-core-tests PRIVATE
  varibatch_stats varibatch_io GTest::gmock GTest::gtest_main)
add_test(NAME core COMMAND varibatch-core-tests --gtest_brief=1)

add_subdirectory(server)
add_subdirectory(robustness/fuzz)

add_executable(feedback-rank client/feedback_rank.cc)
target_link_libraries(feedback-rank PRIVATE varibatch::client)
add_executable(upload-labels files/upload_labels.cc)
target_link_libraries(upload-labels PRIVATE varibatch::client)
add_executable(curriculum-rank curriculum/curriculum_rank.cc)
target_link_libraries(curriculum-rank PRIVATE varibatch::client)
