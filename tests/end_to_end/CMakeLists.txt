# The tests here are run by pytest.
add_executable(run_in_one_session run_in_one_session.cc)
target_link_libraries(run_in_one_session PRIVATE cinter_api)

add_executable(run_and_interpret run_and_interpret.cc)
target_link_libraries(run_and_interpret PRIVATE cinter_api cinter_test_support)
