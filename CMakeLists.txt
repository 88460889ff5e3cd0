cmake_minimum_required(VERSION 3.25)
project(cinter VERSION 0.1.0 LANGUAGES C CXX)

option(CINTER_BUILD_TESTS "Build the tests" ON)
option(CINTER_BUILD_PYTHON "Build the Python module, for which Python needs nanobind and NumPy" OFF)
option(CINTER_BUILD_FUZZERS "Build everything with ASan and UBSan, and add tests/fuzz/" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers)
# libstdc++ 12 uses a deprecated function of its own in std::stable_sort.
add_compile_options(-Wno-deprecated-declarations)
if(CINTER_BUILD_FUZZERS)
  add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all
                      -fsanitize=address,undefined,fuzzer-no-link)
  add_link_options(-fsanitize=address,undefined,fuzzer-no-link)
endif()

find_package(absl REQUIRED)
find_package(gflags REQUIRED)
find_package(glog REQUIRED)
find_package(Threads REQUIRED)

# Parsing these takes about half of a file's compile time, so each target does it once.
set(CINTER_COMMON_HEADERS
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <glog/logging.h> <algorithm>
    <cmath> <functional> <map> <memory> <optional> <ranges> <span> <sstream> <string> <variant>
    <vector>)

# Makes the library `cinter_<folder>` from every source file under the calling folder.
function(cinter_library)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(cinter_${folder} STATIC ${sources})
  target_include_directories(cinter_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(cinter_${folder} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  target_precompile_headers(cinter_${folder} PRIVATE ${CINTER_COMMON_HEADERS})
endfunction()

enable_testing()
foreach(folder base cinn_ir graph fusion schedule optim codegen runtime api tools examples)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(packaging)
if(CINTER_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(CINTER_BUILD_TESTS)
  add_subdirectory(tests)
endif()
