find_package(GTest REQUIRED)

# Test code runs once, so it is built for the shortest compile time.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(cinter_test_support STATIC ${support_sources})
target_link_libraries(cinter_test_support PUBLIC cinter_graph GTest::gmock)

add_library(cinter_no_cache OBJECT no_cache.cc)

# Makes the test program `<folder>_test` from every source file under the calling folder.
function(cinter_test)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE ${ARGN} cinter_no_cache GTest::gmock_main)
  target_precompile_headers(${folder}_test PRIVATE ${CINTER_COMMON_HEADERS} <gmock/gmock.h>)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
endfunction()

add_subdirectory(emulator)  # First, since the others may use it.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_SOURCE_DIR}/emulator/CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
