if(NOT CINTER_BUILD_FUZZERS)
  # Nothing builds this. It gives clang-tidy the files' flags.
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(cinter_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(cinter_fuzz_sources PRIVATE cinter_api)
  return()
endif()

add_library(cinter_fuzz_support OBJECT files.cc mutate.cc)
target_include_directories(cinter_fuzz_support PUBLIC ../../api/include)
target_link_libraries(cinter_fuzz_support PUBLIC cinter_base)

# Makes the program `<parser>_fuzzer`, which links only the folders that it needs.
function(cinter_fuzzer parser)
  add_executable(${parser}_fuzzer ${parser}_fuzzer.cc)
  target_link_libraries(${parser}_fuzzer PRIVATE cinter_fuzz_support ${ARGN})
  target_link_options(${parser}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

cinter_fuzzer(ir_text cinter_cinn_ir)
cinter_fuzzer(onnx cinter_graph)
cinter_fuzzer(paddle cinter_graph)
cinter_fuzzer(saved_program cinter_graph cinter_runtime)
cinter_fuzzer(npy cinter_graph cinter_runtime)
# The rest of api/ would bring in the whole compiler.
target_sources(npy_fuzzer PRIVATE ../../api/npy.cc ../../api/tensor.cc)
target_sources(saved_program_fuzzer PRIVATE ../../api/model_info.cc ../../api/saved_model.cc)
