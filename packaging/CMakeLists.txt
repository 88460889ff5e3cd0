# A shared library that shows only cinter's own symbols, installed as cinter::EXPORT_NAME.
function(cinter_installed_library target export_name file_name)
  add_library(${target} SHARED ${ARGN})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-Bsymbolic-functions,--no-undefined,--as-needed)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include;${PROJECT_SOURCE_DIR}/base/include>")
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file_name}
    EXPORT_NAME ${export_name}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LINKER_LANGUAGE CXX
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  install(TARGETS ${target} EXPORT cinter LIBRARY DESTINATION lib INCLUDES DESTINATION include)
endfunction()

# The full library holds every folder and LLVM. The wheel ships it too, with the command.
set(folders base cinn_ir graph fusion schedule optim codegen runtime api)
list(TRANSFORM folders REPLACE ".+" "$<TARGET_OBJECTS:cinter_\\0>" OUTPUT_VARIABLE objects)
cinter_installed_library(cinter_shared cinter cinter ${objects})
target_link_libraries(cinter_shared PRIVATE cinter_api)

# The runtime-only library holds Session and Tensor. Of graph/ it needs only the tensor files and
# a script's outline.
set(session_objects
    "/(model_info|npy|open_model|output_buffers|saved_model|script_.*|session|staging|tensor)[.]cc")
cinter_installed_library(cinter_runtime_only runtime cinter-runtime no_compiler.cc
                         "$<FILTER:$<TARGET_OBJECTS:cinter_api>,INCLUDE,${session_objects}>")
target_link_libraries(cinter_runtime_only PRIVATE cinter_graph cinter_runtime)

add_executable(cinter_command $<TARGET_OBJECTS:cinter_cli>)
target_link_libraries(cinter_command PRIVATE cinter_shared gflags
                                             $<TARGET_PROPERTY:cinter_base,LINK_LIBRARIES>)
# An RPATH, unlike a RUNPATH, also serves the libraries that those beside it need.
target_link_options(cinter_command PRIVATE LINKER:--disable-new-dtags,--as-needed)
set_target_properties(cinter_command PROPERTIES
  OUTPUT_NAME cinter
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  INSTALL_RPATH $ORIGIN/../lib
  LINKER_LANGUAGE CXX)

install(TARGETS cinter_command RUNTIME DESTINATION bin)
install(DIRECTORY ../api/include/ ../base/include/ DESTINATION include)
install(DIRECTORY ../docs/ DESTINATION share/doc/cinter)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cinter-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT cinter FILE cinter-config.cmake NAMESPACE cinter:: DESTINATION lib/cmake/cinter)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cinter-config-version.cmake DESTINATION lib/cmake/cinter)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cinter project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "inference engine that compiles ONNX models")
set(CPACK_PACKAGE_DESCRIPTION "The cinter command, the C++ libraries, their headers and the manual.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
include(CPack)
