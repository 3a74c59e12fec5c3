plait_find_package(benchmark libbenchmark-dev google-benchmark benchmark)

add_executable(eager_overhead eager_overhead.cc)
target_link_libraries(eager_overhead PRIVATE plait::plait benchmark::benchmark_main)

find_package(Threads REQUIRED)
add_executable(machine_limits machine_limits.cc)
target_link_libraries(machine_limits PRIVATE hwy::hwy Threads::Threads)
target_include_directories(machine_limits PRIVATE .)
target_compile_definitions(machine_limits PRIVATE ${plait_simd_targets})
