plait_find_package(ZLIB zlib1g-dev zlib zlib)

add_executable(fashion_mnist fashion_mnist.cc idx_file.cc)
target_link_libraries(fashion_mnist PRIVATE plait::plait ZLIB::ZLIB)

add_executable(poisson poisson.cc)
target_link_libraries(poisson PRIVATE plait::plait)

add_executable(custom_pass custom_pass.cc)
target_link_libraries(custom_pass PRIVATE plait::plait)

add_executable(run_from_c run_from_c.c)
set_target_properties(run_from_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(run_from_c PRIVATE -Wpedantic)
target_link_libraries(run_from_c PRIVATE plait::plait)
