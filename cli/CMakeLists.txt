plait_find_package(CLI11 libcli11-dev cli11 cli11)

add_executable(plait_cli bench.cc feeds.cc inspect.cc main.cc profile.cc run.cc)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(plait_cli PRIVATE plait::plait CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
