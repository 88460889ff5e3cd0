find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(cinter_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN cinter ${sources})
target_include_directories(cinter_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(cinter_python PRIVATE CINTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(cinter_python PRIVATE cinter_shared Python::NumPy)
# An RPATH, unlike a RUNPATH, also serves the libraries that those beside it need.
target_link_options(cinter_python PRIVATE LINKER:--disable-new-dtags)

# With this folder of the build tree on its path, Python imports the package as it is in the wheel.
set(package ${CMAKE_CURRENT_BINARY_DIR}/cinter)
set_target_properties(cinter_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/packaging/cinter ${package}/bin/cinter SYMBOLIC)
file(GLOB files CONFIGURE_DEPENDS cinter/*.py* cinter/py.typed)
foreach(file ${files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# The wheel brings every library along but those that each Linux system has.
set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS cinter_python LIBRARY DESTINATION cinter ${wheel})
install(TARGETS cinter_shared cinter_command RUNTIME_DEPENDENCY_SET bundled
        LIBRARY DESTINATION cinter/lib NAMELINK_SKIP ${wheel}
        RUNTIME DESTINATION cinter/bin ${wheel})
install(RUNTIME_DEPENDENCY_SET bundled
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|z)\\.so"
        LIBRARY DESTINATION cinter/lib ${wheel})
