find_package(nlohmann_json 3.11 REQUIRED)

cinter_library(PUBLIC cinter_cinn_ir PRIVATE nlohmann_json::nlohmann_json)
